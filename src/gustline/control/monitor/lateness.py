"""Does the vehicle turn as commanded, but later than is believed?

The filter finds a delay only near its belief. Beyond that it takes the missing response for a weak
and slow one, and the controller then pushes harder. So the bare model's roll and pitch rates are
correlated here with the vehicle's, at each of several delays. No gain enters a correlation, but the
turn must be about as large as was asked: a failed rotor or a blow can fit some delay by chance.
"""

import casadi as ca

from gustline import jit
from gustline.control.estimation.history import CommandHistory
from gustline.control.model.dynamics import Correction, Model
from gustline.control.model.symbols import followed
from gustline.control.monitor.smoothing import remember
from gustline.control.signals import Estimate, Forecast, Output, Setup
from gustline.vehicle.dynamics import BODY_RATES

_CANDIDATES, _SPACING = 9, 0.022  # delays from the stated one on, and s between them
_QUICK, _MEMORY = 0.08, 0.5  # s: slower turning is left out; and the correlations' window
_STIRRED, _PROOF = 0.1, 0.3  # rad/s RMS, from which they are taken, and from which they count
_BEYOND = 0.035  # s past the belief, up to which the filter finds the delay itself
_SHORT_OF, _NONE = 0.08, 1e-3  # s; so that a false proof can be undone, down to no excess
_GAINS = 0.7, 1.65  # the least and the most of the turn, over the one asked for
_SLOW_GAIN = 1.05  # the most of that which a slow rate loop gives
_SLOW_AS_LATE = 0.8  # of its added lag, which passes for a delay
_DISTRUST = 0.3  # s, by when the longest delay has passed
_HINTS, _SUSPICION = 0.5, 0.6  # the least correlation that is a reason to doubt, and s
_FOUND_FOR = 2.0  # s, of that doubt where a long delay fits well
_FITS, _BETTER = 0.8, 0.3  # the least correlation, and the most of the believed delay's misfit


class LatenessMemory(jit.Record):
    lagged = jit.field("rad/s² or rad/s", 2)  # the command, behind the motors or the rate loop
    response = jit.field("rad/s", 2)  # the quick part of the bare model's rates
    usual_rates = jit.field("rad/s", 2)
    turning = jit.field("rad/s", 2)  # the quick part of the vehicle's
    power = jit.field("rad²/s²")  # of that
    products = jit.field("rad²/s²", _CANDIDATES)
    powers = jit.field("rad²/s²", _CANDIDATES)  # of the delayed responses
    suspected_for = jit.field("s")  # more, for which a long delay may be to blame
    distrusted_for = jit.field("s")  # more
    excess = jit.field("s")  # over the stated delay, in the step where it is proved; else 0


class Lateness:
    def __init__(self, program: jit.Program, model: Model, setup: Setup) -> None:
        self._model, self._setup = model, setup
        self.memory = program.record(LatenessMemory)
        with program.scope("lateness"):
            self._responses, self._past = CommandHistory(program, 2), program.array("past", 2)

    def update(self, estimate: Estimate, forecast: Forecast, sent: Output) -> None:
        memory, h = self.memory, estimate.symbols.elapsed
        self._respond(estimate, sent)
        self._responses.push(memory.response, estimate.elapsed)
        memory.excess = 0.0
        with jit.when(memory.power < _STIRRED**2):
            memory.update(products=0, powers=0)
        with jit.when(memory.power >= _STIRRED**2):
            stated = self._known(self._model.known.delay)
            jit.assign((self._past[:1], ca.fmax(stated + (h - _SPACING) / 2, 0)))
            youngest = self._past[0]
            for k in jit.loop(_CANDIDATES):
                age = youngest + _SPACING * k.as_real()
                self._responses.mean(self._past, age, age + _SPACING)
                past = jit.read(self._past)
                news = ca.dot(past, memory.symbols.turning), ca.sumsqr(past)
                views = memory.products.at(k), memory.powers.at(k)
                pairs = zip(views, news, strict=True)
                jit.assign(*((v, followed(jit.read(v), new, h, _MEMORY)) for v, new in pairs))
            # The stated delay is the shortest candidate, and stands for any shorter one.
            believed = ca.fmax(forecast.symbols.delay - forecast.symbols.position_lag - stated, 0)
            self._judge(believed, estimate.symbols.excess_rate_lag)

    def distrust(self) -> None:
        """What the vehicle does now is no answer to the commands."""
        self.memory.update(power=0, excess=0, distrusted_for=_DISTRUST)

    def _known(self, expression: ca.SX) -> ca.SX:
        return jit.at(expression, *self._model.on(self._setup))

    def _respond(self, estimate: Estimate, sent: Output) -> None:
        model, past, now = self._model, self.memory.symbols, estimate.symbols
        h, command = now.elapsed, sent.symbols.input
        if model.by_rates:
            lagged = followed(past.lagged, command[1:3], h, self._known(model.known.rate_lag))
            change = lagged - past.lagged
        else:
            at_rest = ca.substitute(
                model.accelerations_under(Correction())[1][:2],
                ca.vertcat(model.state.body_rates, model.thrusts),
                ca.vertcat(0, 0, 0, model.input),
            )
            asked = jit.at(at_rest, *model.on(self._setup), (model.input, sent.input))
            lagged = followed(past.lagged, asked, h, self._known(model.known.motor_lag))
            change = lagged * h
        rates = now.state[BODY_RATES][:2]
        heeded = past.distrusted_for <= 0
        usual_rates = followed(past.usual_rates, rates, h, _QUICK)
        remember(
            self.memory,
            distrusted_for=ca.fmax(past.distrusted_for - h, 0),
            suspected_for=ca.fmax(past.suspected_for - h, 0),
            lagged=lagged,
            response=followed(past.response + change, 0, h, _QUICK),
            usual_rates=usual_rates,
            turning=rates - usual_rates,
            power=heeded * followed(past.power, ca.sumsqr(rates - usual_rates), h, _MEMORY),
        )

    def _judge(self, believed: ca.SX, slower: ca.SX) -> None:
        now = self.memory.symbols
        fits = ca.fmax(now.products, 0) ** 2 / (now.powers * now.power + 1e-12)
        excesses = _SPACING * ca.DM(range(_CANDIDATES))
        best = ca.mmax(fits)
        gain = ca.mmax((fits == best) * now.products / (now.powers + 1e-12))
        # A slow rate loop is late too, but unlike a quick one behind a delay it turns less.
        latest = believed + _BEYOND + (gain < _SLOW_GAIN) * _SLOW_AS_LATE * slower
        near = ca.mmax(fits * (excesses < latest) * (excesses > believed - _SHORT_OF))
        proved = (now.power > _PROOF**2) * (best > _FITS**2) * (1 - best < _BETTER * (1 - near))
        excess = ca.mmax((fits == best) * excesses)
        likely = (best > near) * (gain > _GAINS[0]) * (gain < _GAINS[1])
        suspected_for = ca.fmax(now.suspected_for, likely * (best > _HINTS**2) * _SUSPICION)
        # The filter may have found such a delay, and the vehicle be lost to it all the same.
        found = (gain > _GAINS[0]) * (best > _FITS**2) * (excess > _SHORT_OF)
        self.memory.update(
            excess=ca.if_else(proved * likely, ca.fmax(excess, _NONE), 0),
            suspected_for=ca.fmax(suspected_for, found * _FOUND_FOR),
        )
