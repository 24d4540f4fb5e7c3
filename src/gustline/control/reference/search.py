"""The search for a detour. Each round tries variations of the plan, and keeps the cheapest.

The plan lasts from step to step, so a side that was chosen is kept until another is clearly better.
Variations of every size find the way out of a dead end, which no gradient would.
"""

import math

from gustline import jit
from gustline.control.reference import judging, variations
from gustline.control.reference.obstacles import ObstacleMemory, level_gap, speed_of
from gustline.control.reference.swerve import KNOTS, TURNS, Agility, DetourMemory, Outlook
from gustline.control.reference.variations import KEPT, STRAIGHT

_CANDIDATES = 8
_ROUND_EVERY, _MOST_ROUNDS, _IN_TROUBLE = 0.01, 4.0, 14  # s, and times as many rounds
_TROUBLE, _STRAIGHT_BONUS, _NOTHING = 2.0, 0.02, 1e-4  # costs
_HIDDEN = 0.1  # of the tally


class Search:
    def __init__(
        self, program: jit.Program, memory: DetourMemory, outlook: Outlook, agility: Agility
    ) -> None:
        self._memory, self._outlook, self._agility = memory, outlook, agility
        self._to_gain = program.array("to_gain")  # what the zones added to the last plan's cost

        def each(name: str, *shape: int) -> jit.View:
            return program.array(f"candidates.{name}", _CANDIDATES, *shape, lanes=True)

        self._numbers, self._costs, self._totals = each("numbers"), each("costs"), each("totals")
        self._aims, self._points = each("aims", 3, KNOTS), each("points", 3, KNOTS)
        self._turns, self._reaches = each("turns", 3, TURNS), each("reaches")
        self._tallies, self._more = (each(n, len(judging.TALLIES)) for n in ("tallies", "more"))

    def run(self, seen: ObstacleMemory, most: jit.View, elapsed: jit.Value) -> None:
        """`most` is the acceleration that a detour may take. A plan in trouble gets more rounds."""
        for i in jit.loop(_CANDIDATES):
            self._numbers[i] = i.as_real()
        usual = jit.minimum(jit.ceil(elapsed / _ROUND_EVERY - 0.5), _MOST_ROUNDS)
        usual, best = jit.maximum(usual, 1.0), jit.Variable(jit.index(KEPT))
        for done in jit.loop(_IN_TROUBLE * usual):
            self._vary(most)
            count = self._shortlist()
            self._judge(seen, most, count)
            best.value = self._keep_cheapest(count)
            enough = done.as_real() + 1 >= usual
            jit.leave_if(enough & (self._to_gain[()] < _TROUBLE))
            jit.leave_if(self._totals[best.value] < _NOTHING)
        hidden = self._tallies[best.value, judging.STRAIGHT_HIDDEN] > _HIDDEN
        waited = self._memory.hidden_for + jit.select(hidden, elapsed, -elapsed)
        self._memory.hidden_for = jit.minimum(jit.maximum(waited, 0.0), judging.MOST_PATIENCE)

    def _vary(self, most: jit.View) -> None:
        memory, outlook = self._memory, self._outlook
        memory.update(dice=variations.thrown(memory.symbols.dice, _CANDIDATES))
        varied = memory.dice, memory.lags[:, -1], memory.aims, memory.turns
        shared = (view.shared for view in (*varied, outlook.position, outlook.low, outlook.high))
        jit.call_each(variations.varied(), self._numbers, *shared, self._aims, self._turns)

        known = (view.shared for each in (self._agility, outlook) for view in each.views.values())
        start = memory.aims.shared, memory.lags.shared, memory.views["first"].shared, most.shared
        flown = self._points, self._costs, self._reaches
        jit.call_each(judging.flown(), self._aims, *start, *known, *flown)

    def _shortlist(self) -> jit.Value:
        """Move to the front those that could win, were no zone in their way, and count them."""
        count, dearest = (
            jit.Variable(jit.index(STRAIGHT + 1)),
            self._costs[KEPT] + self._to_gain[()],
        )
        for later in jit.loop(_CANDIDATES - STRAIGHT - 1):
            i = later + (STRAIGHT + 1)
            with jit.when(self._costs[i] < dearest):
                for each in (self._aims, self._points, self._turns):
                    jit.copy(each[count.value], each[i])
                for each in (self._costs, self._reaches):
                    each[count.value] = each[i]
                count.value += 1
        return count.value

    def _judge(self, seen: ObstacleMemory, most: jit.View, count: jit.Value) -> None:
        memory, outlook, tallies = self._memory, self._outlook, self._tallies
        first, rate = memory.views["first"].shared, self._agility.views["rate"].shared
        jit.assign((tallies, 0))
        # A way on by the turns may lead anywhere.
        reach = jit.Variable(jit.select(memory.hidden_for > 0, math.inf, 0.0))
        for i in jit.loop(count):
            reach.value = jit.maximum(reach.value, self._reaches[i])
        for i in jit.loop(seen.count):
            row, course = seen.zones[i], (outlook.position, memory.velocity)
            shared = (view.shared for view in (row, seen.steers.at(i), *course))
            given = tallies, self._points, self._turns, *shared, first, rate, most.shared
            moves = speed_of(row) > 0
            is_near = level_gap(row, outlook.position[judging.MIDDLE]) < reach.value
            for moving, holds in ((True, moves), (False, ~moves & is_near)):
                with jit.when(holds):
                    jit.call_each(judging.met(moving), *given, self._more, count=count)
                    jit.copy(tallies.T, self._more.T)
        goal, waited = outlook.position[-1].shared, memory.views["hidden_for"].shared
        way_on = self._points[:, :, -1], self._turns, goal, waited
        jit.call_each(judging.totalled(), self._costs, tallies, *way_on, self._totals, count=count)

    def _keep_cheapest(self, count: jit.Value) -> jit.Value:
        best, least = jit.Variable(jit.index(KEPT)), jit.Variable(math.inf)
        for i in jit.loop(count):
            cost = self._totals[i] - jit.select(i.equals(STRAIGHT), _STRAIGHT_BONUS, 0.0)
            with jit.when(cost < least.value):
                best.value, least.value = i, cost
        self._to_gain[()] = self._totals[best.value] - self._costs[best.value]
        with jit.when(best.value > KEPT):
            jit.copy(self._memory.aims, self._aims[best.value])
            jit.copy(self._memory.turns, self._turns[best.value])
        return best.value
