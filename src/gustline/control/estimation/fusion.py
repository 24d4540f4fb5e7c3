"""Sensors that are fused together: which readings are new, which are believed, and the update."""

import math
from collections.abc import Callable, Mapping
from functools import reduce

import casadi as ca
import numpy as np

from gustline import jit
from gustline.control.estimation.evidence import tells_scale
from gustline.control.estimation.jitter import Jitter
from gustline.control.estimation.kalman import Update
from gustline.control.estimation.process import point
from gustline.control.estimation.sensors import STATE_SENSORS, Sensor
from gustline.control.estimation.state import FilterState
from gustline.control.estimation.unknowns import Unknowns
from gustline.control.signals import SENSORS, Innovations, Sample

_GYROSCOPE = SENSORS.index("body_rates")
_GATE = 5.0  # standard deviations
_REJECTIONS_BEFORE_JUMP = 3
_LEAP_LASTS, _GROWING = 0.4, 1.3  # s, in which cameras mostly find their markers again
_JUMP_DOUBT = 1e3  # times the innovation's square, so that what jumped takes all of it
_LONGEST_HOLD = 0.6  # s; a motion that repeats for longer is taken as new, until it proves stuck
_AT_REST = 1e-9  # m/s
_SMOOTHING = 0.7  # of the lag: between a pure delay's ½ and a low-pass filter's 1
_LAG_SHAPE = 2.0  # of the lag times the recent change of trend: what its shape leaves, for a while
_REACH_PERIOD = 0.01  # s, after which a sensor's reach grows with the time since it was last fused


class Channel:
    """One sensor, with its memory and its rows among those fused together."""

    def __init__(
        self,
        program: jit.Program,
        unknowns: Unknowns,
        name: str,
        describe: Callable[[Unknowns, ca.SX, ca.SX], Sensor],
        first_row: int,
    ) -> None:
        self.name, self.index = name, SENSORS.index(name)
        (length,) = (program.sizes.get(n, n) for n in Sample.fields[name].shape)  # type: ignore[arg-type]
        rows = unknowns.model.thrusts.numel() if name == "rotor_speeds" else 3
        self.symbols = ca.SX.sym(name, length), ca.SX.sym("recent", rows)
        self.sensor = describe(unknowns, *self.symbols)
        self.rows = slice(first_row, first_row + rows)
        with program.scope(name):
            self.last, self.recent = program.array("last", length), program.array("recent", rows)
            """The last reading, and how much its trend has changed within its lag."""
            self.held_for, self.rejections = program.array("held_for"), program.array("rejections")
            self.leap = program.array("leap")
            """The size of the first innovation among the `rejections`."""


class Fusion:
    def __init__(
        self,
        program: jit.Program,
        state: FilterState,
        sensors: Mapping[str, Callable[[Unknowns, ca.SX, ca.SX], Sensor]],
        published: Innovations,
        jitters: bool = False,
    ) -> None:
        self._state, self._published, unknowns = state, published, state.unknowns
        self.channels: list[Channel] = []
        rows = 0
        for name, describe in sensors.items():
            self.channels.append(Channel(program, unknowns, name, describe, rows))
            rows = self.channels[-1].rows.stop
        described = [channel.sensor for channel in self.channels]
        H = unknowns.weighed(unknowns.slope(ca.vertcat(*(s.prediction for s in described))))
        telling = ca.SX.sym("telling")
        H[:, unknowns.places["velocity_lag"]] *= telling
        H[:, unknowns.places["velocity_scale"]] *= tells_scale(unknowns.model.state.velocity)
        if "torque_gain" in unknowns.places:
            # Times a lever or a lag that is not known either, it would take what they miss.
            H[:, unknowns.places["torque_gain"]] = ca.SX(rows, 3)
        if "velocity" in sensors and "weights" in unknowns.places:
            # The drag's detail hardly acts within a lag, and would double the work of projecting.
            first = unknowns.places["weights"].start
            H[:, first:] = ca.SX(rows, unknowns.size - first)
        self._measure = ca.Function(
            "measure",
            [
                *point(unknowns),
                *(symbol for c in self.channels for symbol in c.symbols),
                unknowns.blind,
                telling,
                *unknowns.evidence.values(),
            ],
            [ca.vertcat(*(sensor.innovation for sensor in described)), H],
            {"cse": True},
        )
        self._knocked, self._trends = program.array("knocked"), program.array("trends", rows)
        self.jitter = Jitter(program, self._trends) if jitters else None
        common = self.jitter.effect if self.jitter else None
        self.update = Update(program, state.kalman, ca.DM(H.sparsity(), 1).full() > 0, common)

        def find_trends() -> None:
            trends = ca.vertcat(*(sensor.trend for sensor in described))
            jit.assign((self._trends, state.at(trends)))

        self._find_trends = program.procedure(find_trends)

    def note_trends(self) -> None:
        """Before the prediction."""
        self._find_trends()
        trends = jit.read(self._trends)
        jit.assign(*((c.recent, jit.read(c.recent) - trends[c.rows]) for c in self.channels))

    def follow_trends(self) -> None:
        """After it. A correction is no change of trend: it holds for the past too."""
        self._find_trends()
        pairs, elapsed = [], self._state.step.symbols.elapsed
        for channel in self.channels:
            memory = _SMOOTHING * ca.fmax(self._state.at(channel.sensor.lag), 0)
            changed = jit.read(channel.recent) + jit.read(self._trends[channel.rows])
            pairs.append((channel.recent, changed * memory / (elapsed + memory)))
        jit.assign(*pairs)

    def offer(self, sample: Sample, usable: jit.Value) -> jit.Value:
        """Note which sensors have a new reading, and say if any has.

        A sensor that is slower than the loop repeats its last reading, which is no news. A perfect
        simulator at rest repeats too, but then its climb rate is 0.
        """
        published, any_new, elapsed = self._published, usable & False, self._state.step.elapsed
        climb = abs(sample.velocity[2])
        at_rest = (sample.present[SENSORS.index("velocity")] > 0) & (climb < _AT_REST)
        for channel in self.channels:
            reading, i = getattr(sample, channel.name), channel.index
            present = usable & (self._state.step.present[i] > 0)
            same = size = None
            for j in range(len(reading)):
                repeats = reading[j].equals(channel.last[j])
                same = repeats if same is None else same & repeats
                size = abs(reading[j]) if size is None else size + abs(reading[j])
            assert same is not None and size is not None
            channel.held_for[()] = jit.select(same, channel.held_for[()] + elapsed, 0.0)
            stale = same & ~at_rest
            if channel.name in STATE_SENSORS:
                stale &= channel.held_for[()] <= _LONGEST_HOLD
            new = present & (size < math.inf) & ~stale
            published.offered[i] = jit.select(new, 1.0, 0.0)
            published.fused[i] = published.jumped[i] = 0.0
            published.age[i] += elapsed
            with jit.when(present):
                jit.copy(channel.last, reading)
            any_new |= new
        return any_new

    def all_fit(self) -> jit.Value:
        """After `judge`: whether each new reading was fused, and none had jumped."""
        seen = self._published
        places = (channel.index for channel in self.channels)
        misfits = (seen.offered[i] - seen.fused[i] + seen.jumped[i] for i in places)
        return reduce(jit.maximum, misfits) <= 0

    def judge(self, noise: ca.SX, vibration: ca.SX) -> None:
        """Gate each new reading, and put what lies past its sensor's patience down to a knock.

        The variances of `vibration` are the least noise, but lift no gate past its `most_doubt`.
        """
        update, published, places = self.update, self._published, self._state.unknowns.places
        given = (view for channel in self.channels for view in (channel.last, channel.recent))
        evidence = "telling", *self._state.unknowns.evidence
        modes = self._state.step.views["blind"], *(self._state.evidence.views[n] for n in evidence)
        jit.call(self._measure, *self._state.here, *given, *modes, update.innovation, update.H)
        variances, now = self._state.kalman.covariance.diagonal, published.symbols
        if self.jitter:
            new = ca.vertcat(*(ca.repmat(now.offered[c.index], 3) for c in self.channels))
            elapsed = self._state.step.symbols.elapsed
            self.jitter.project(update, new, ca.fmax(noise, vibration), elapsed)
        else:
            update.project()

        pairs: list[tuple[jit.View, ca.SX]] = []
        doubts = ca.SX(len(variances), 1)
        for channel in self.channels:
            sensor, rows, i = channel.sensor, channel.rows, channel.index
            offered = now.offered[i]
            late = (_LAG_SHAPE * self._state.at(sensor.lag) * jit.read(channel.recent)) ** 2
            variance = ca.fmax(noise[rows], vibration[rows]) + late
            innovation = ca.if_else(offered, jit.read(update.innovation[rows]), 0)
            expected = jit.read(update.S.diagonal[rows]) + variance
            waited = ca.fmin(ca.fmax(now.age[i] / _REACH_PERIOD, 1), 2)
            gated = ca.fmin(expected, noise[rows] + late + sensor.most_doubt**2)
            allowed = _GATE * ca.sqrt(ca.sum1(gated) / gated.numel())
            allowed += self._state.at(sensor.reach) * waited
            plausible, jumped = self._gate(channel, ca.norm_2(innovation), allowed, pairs)
            fused = plausible + jumped
            innovation = ca.if_else(fused, innovation, 0)

            excess = ca.fmax(innovation**2 / sensor.patience**2 - expected, 0)
            knock = self._blame_knock(sensor, ca.sqrt(plausible * excess))
            jump = sensor.jump(math.sqrt(_JUMP_DOUBT) * jumped * innovation)
            for name, amount in (*knock, *jump.items()):
                doubts[places[name]] += self._state.at(amount) ** 2
            surprise = ca.if_else(offered, jit.read(update.innovation[rows]) / ca.sqrt(expected), 0)
            pairs += [
                (update.innovation[rows], innovation),
                (update.noise[rows], ca.if_else(fused, variance, Update.IGNORED)),
                (published.values[i, : innovation.numel()], surprise * ca.sqrt(expected)),
                (published.deviations[i, : innovation.numel()], ca.sqrt(expected)),
                (published.fused.at(i), fused),
                (published.jumped.at(i), jumped),
                (published.age.at(i), (1 - fused) * now.age[i]),
            ]
        touched = np.flatnonzero(ca.DM(doubts.sparsity(), 1).full()).tolist()
        pairs += [(variances.at(j), jit.read(variances.at(j)) + doubts[j]) for j in touched]
        jit.assign(*pairs, (self._knocked, ca.sum1(doubts)))
        with jit.when(self._knocked[()] > 0):
            update.project()

    def _gate(
        self, channel: Channel, misfit: ca.SX, allowed: ca.SX, pairs: list[tuple[jit.View, ca.SX]]
    ) -> tuple[ca.SX, ca.SX]:
        """Whether a new reading is plausible, or else has jumped. Its memory goes into `pairs`."""
        sensor, now, before = channel.sensor, self._published.symbols, jit.read(channel.rejections)
        offered = now.offered[channel.index]
        if sensor.unfelt:
            allowed = ca.fmax(allowed, self._gyroscope_is_calm() * (before > 0) * sensor.leap)
        plausible = offered * (misfit < allowed)
        rejections = (1 - plausible) * (before + offered)
        jumped = offered * (rejections > _REJECTIONS_BEFORE_JUMP) * (misfit < math.inf)
        if sensor.leap < math.inf:
            # Were the filter wrong, the misfit would grow. So it is the reading that leapt.
            first = ca.if_else(before, jit.read(channel.leap), misfit)
            leapt = (first > sensor.leap) * (misfit < _GROWING * first) * (rejections > 0)
            leapt *= now.age[channel.index] < _LEAP_LASTS
            jumped *= 1 - leapt
            pairs += (channel.leap, first), (self._published.views["leapt"], leapt)
        pairs.append((channel.rejections, (1 - jumped) * rejections))
        return plausible, jumped

    def _blame_knock(self, sensor: Sensor, amount: ca.SX) -> list[tuple[str, ca.SX]]:
        if not sensor.unfelt:
            return [*sensor.knock(amount).items()]
        unfelt = self._gyroscope_is_calm() * amount
        return [*sensor.knock(amount - unfelt).items(), *sensor.unfelt(unfelt).items()]

    def _gyroscope_is_calm(self) -> ca.SX:
        """Only a learner in the filter can later tell if it was right to believe that."""
        believed = jit.read(self.channels[_GYROSCOPE].rejections) == 0
        return bool(self._state.learning) * self._published.symbols.offered[_GYROSCOPE] * believed
