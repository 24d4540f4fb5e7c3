"""How far a stamp may be off, as when states are stamped on arrival.

An error δt puts every reading off by δt times its rate of change. Taken for a constant noise, that
would be believed at speed and in a quick turn, whose answer then makes it larger.
"""

import math

import casadi as ca

from gustline import jit
from gustline.control.estimation import noise
from gustline.control.estimation.kalman import Update
from gustline.control.model.symbols import clip, followed

_LEAST, _FIRST, _MOST = 1e-5, 3e-4, 1e-2  # s
_LARGEST_SURPRISE, _CHANCE = 5.0, 2.0  # standard deviations
_USUAL_FOR = 0.5  # s, over which the intervals are averaged
_NOTABLE = 1e-3  # s of backlog
_PROMPT = 0.5  # of the usual interval; a state that comes sooner has waited behind the last


class JitterMemory(jit.Record):
    variance = jit.field("s²")
    level = jit.field("its logarithm")
    doubt = jit.field("1")  # the variance of that
    usual_interval = jit.field("s")
    backlog = jit.field("s")  # for which this state may have waited in a link that stalled
    stall = jit.field("s²")  # what that adds to this stamp's variance


class Jitter:
    """Of the readings whose rates of change are `trends`."""

    def __init__(self, program: jit.Program, trends: jit.View) -> None:
        self._memory, self._trends = program.record(JitterMemory), trends
        self.effect = program.array("stamp_effect", 1, len(trends))
        """On each reading, of one deviation of this stamp."""
        self._whitened = program.array("whitened_stamp_effect", len(trends))

    @property
    def variance(self) -> ca.SX:
        """[s²], of a usual stamp."""
        return self._memory.symbols.variance

    def begin(self, period: ca.SX) -> None:
        self._memory.clear()
        first = {"variance": _FIRST**2, "level": 2 * math.log(_FIRST), "doubt": noise.MOST_DOUBT}
        self._memory.update(**first, usual_interval=period)

    def project(self, update: Update, new: ca.SX, variances: ca.SX, elapsed: ca.SX) -> None:
        """As `Update.project`. `new` is 1 for each reading that is, and `variances` their noise."""
        memory, past, trends = self._memory, self._memory.symbols, jit.read(self._trends)
        queued = (elapsed < _PROMPT * past.usual_interval) * past.backlog
        memory.update(
            usual_interval=followed(past.usual_interval, elapsed, past.usual_interval, _USUAL_FOR),
            backlog=ca.fmax(queued + elapsed - past.usual_interval, 0),
            stall=0,
        )
        jit.assign((self.effect[0], ca.sqrt(past.variance) * trends))
        update.project()
        with jit.when(memory.backlog > _NOTABLE):
            weighted = new * trends / (jit.read(update.S.diagonal) + variances)
            information = ca.dot(weighted, trends) + 1e-9
            late = -ca.dot(weighted, ca.if_else(new, jit.read(update.innovation), 0)) / information
            beyond_chance = ca.fmax(late, 0) ** 2 - _CHANCE**2 / information
            memory.update(stall=clip(beyond_chance, 0, past.backlog**2))
        with jit.when(memory.stall > 0):
            jit.assign((self.effect[0], ca.sqrt(past.variance + past.stall) * trends))
            update.project()

    def learn(self, update: Update, elapsed: ca.SX) -> None:
        """After `Update.correct`."""
        update.whiten(self._whitened, self.effect[0])
        past = self._memory.symbols
        usual = jit.read(self._whitened) * ca.sqrt(past.variance / (past.variance + past.stall))
        share, seen = ca.sumsqr(usual), ca.dot(usual, jit.read(update.whitened)) ** 2
        evidence = ca.vertcat(ca.fmin(seen, _LARGEST_SURPRISE**2 * share) - share, share**2) / 2
        bounds = (2 * math.log(bound) for bound in (_LEAST, _MOST))
        moved = noise.filtered()(past.level, *bounds, past.doubt, evidence, elapsed)
        self._memory.update(**dict(zip(("level", "doubt", "variance"), moved, strict=True)))
