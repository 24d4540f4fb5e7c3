"""The compiled filter against the plain one, on a short flight with every kind of reading."""

from copy import deepcopy
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property
from itertools import cycle, islice

import msgspec
import numpy as np
import pytest
from control.plain_filter import Hum, Physics, PlainFilter, Shaking, minus, propagated, rotation
from scipy.linalg import cholesky, solve_triangular
from scipy.spatial.transform import Rotation

from benchmarks.cases import HUMMINGBIRD, body_drag
from gustline import Controller, State, jit, sim
from gustline.control.estimation.filter import _FIRST_VIBRATION
from gustline.control.estimation.noise import LEVELS
from gustline.control.estimation.scatter import AT_FIRST
from gustline.control.estimation.unknowns import Unknowns
from gustline.control.model.dynamics import Model
from gustline.control.signals import SENSORS, Innovations
from gustline.sim import Flaw, Noise, Scenario, Signals
from gustline.trajectory.standard import standard_knot

DT, DELAY, POSITION_LAG, STEPS = 0.01, 0.014, 0.02, 255
VEHICLE = msgspec.structs.replace(
    HUMMINGBIRD, motor=msgspec.structs.replace(HUMMINGBIRD.motor, rotor_inertia=2e-5)
)
OUTLIER, KNOCK, JUMP, ACCEPTED = 90, 100, 180, 220  # steps
ABSENT = {
    "position": range(40, 46),
    "quaternion_wxyz": range(60, 72),
    "velocity": range(110, 140),
    "body_rates": range(120, 150),
    "specific_force": range(130, 160),
    "rotor_speeds": range(125, 135),
}
FIRST_SHAKING = _FIRST_VIBRATION | AT_FIRST
EVIDENCE = "startled", "composure", "wary_for", "age"
SLOW = range(160, 170)  # the position repeats
EXAMINED = sorted({*range(1, STEPS, 7), 66, 67, OUTLIER, KNOCK, JUMP, ACCEPTED, ACCEPTED + 1})


@dataclass
class Step:
    reading: State
    acted: np.ndarray
    before: jit.Routine
    predicted: jit.Routine
    after: jit.Routine

    @property
    def learning(self):
        return bool(self.after["FilterStep.learning"].item())

    @property
    def levels(self):
        present = np.exp(self.before["NoiseLevels.present"])
        levels = {name: present[:, place.start] for name, place in LEVELS.places.items()}
        return levels | {"tachometers": self.before["filter.tachometer_noise"]}

    def predict(self, plain):
        plain.predict(self.acted, DT, self.levels, self.learning)

    def correct(self, plain):
        return plain.correct(asdict(self.reading), self.levels, self.learning)


class Recording:
    """Spoils some readings, and keeps the compiled filter's memory around each step."""

    def __init__(self, actuation):
        self.actuation, self.steps, path = actuation, [], standard_knot(1.0)
        controller = Controller(VEHICLE, path, "none", DT, DELAY, actuation=actuation)
        self._controller, self._sent = controller, [controller._routine["Setup.hover_input"]] * 3
        self.places = Unknowns(Model(4, actuation, controller._structure.form)).places
        self.physics = Physics(
            VEHICLE, actuation == "rates", controller.settings.rate_time_constant
        )
        controller._routine["filter.mean"][self.places["position_lag"]] = POSITION_LAG
        flaws = Signals(
            position=Flaw(delay=POSITION_LAG),
            attitude=Flaw(lag=0.005),
            velocity=Flaw(bias=(0.05, 0, -0.03), delay=POSITION_LAG, lag=0.02),
        )
        scenario = Scenario(
            drag=body_drag(VEHICLE), noise=Noise(), delay=DELAY, extra_sensors=True, signals=flaws
        )
        flight = sim.fly(VEHICLE, path, self, scenario, duration=STEPS * DT)
        assert flight.crash is None

    def step(self, t, state):
        state, routine = self._spoiled(len(self.steps), state), self._controller._routine
        before, predicted = deepcopy(routine), deepcopy(routine)
        late = DELAY / DT - 1
        acted = (1 - late) * self._sent[-2] + late * self._sent[-3]
        command = self._controller.step(t, state)
        self._sent.append(routine["Output.input"].copy())
        for name in ("elapsed", "sent", "inputs_known", "known_for", "learning", "blind"):
            predicted[f"FilterStep.{name}"][:] = routine[f"FilterStep.{name}"]
        predicted.procedure("filter.predict")()
        predicted["Innovations.age"][:] += DT
        self.steps.append(Step(deepcopy(state), acted, before, predicted, deepcopy(routine)))
        return command

    def _spoiled(self, k, state):
        state = replace(state, **{name: None for name, steps in ABSENT.items() if k in steps})
        if k in (OUTLIER, KNOCK):
            state.position = state.position + (3.0 if k == OUTLIER else 0.02)
        if k in SLOW:
            state.position = self.steps[-1].reading.position
        if k >= JUMP:
            turned = Rotation.from_euler("z", 0.5) * rotation(state.quaternion_wxyz)
            state.quaternion_wxyz = np.roll(turned.as_quat()[0], 1)
        return state

    @cached_property
    def predictions(self):
        """At each examined step, from the compiled filter's last estimate."""
        filters = {k: self.plain(self.steps[k].before) for k in EXAMINED}
        for k, plain in filters.items():
            self.steps[k].predict(plain)
        return filters

    @cached_property
    def corrections(self):
        """Likewise from its prediction, each with what it made of the readings."""
        filters = {k: self.plain(self.steps[k].predicted) for k in EXAMINED}
        return {k: (plain, self.steps[k].correct(plain)) for k, plain in filters.items()}

    def plain(self, routine):
        """A plain filter that knows what the compiled one does."""
        x = {name: routine["filter.mean"][None, at].copy() for name, at in self.places.items()}
        lengths = {name: x[name].size for name in ("velocity", "body_rates", "thrusts", "turning")}
        edges = np.cumsum([3, 4, *lengths.values()])
        parts = np.split(routine["filter.x"][None].copy(), edges, axis=1)
        x |= dict(zip(("position", "attitude", *lengths, "windup"), parts, strict=True))
        x["attitude"] = rotation(x["attitude"])

        def by_sensor(field):
            groups = zip(SENSORS, ["state"] * 4 + ["force"] * 2, strict=True)
            return {name: routine[f"filter.{in_}.{name}.{field}"].copy() for name, in_ in groups}

        def shaking(name):
            fields = "last", "count", "variance"
            last, *rest = (routine[f"filter.{name}_vibration.{field}"] for field in fields)
            return Shaking(FIRST_SHAKING[name], last.copy(), *(value.item() for value in rest))

        return PlainFilter(
            self.physics,
            self.places,
            x,
            routine["filter.covariance"].copy(),
            routine["filter.u"].copy(),
            *map(by_sensor, ("recent", "last", "rejections")),
            routine["filter.state.quaternion_wxyz.leap"].item(),
            dict(zip(SENSORS, routine["Innovations.age"].tolist(), strict=True)),
            routine["EvidenceMemory.acceleration"].copy(),
            routine["EvidenceMemory.surging"].copy(),
            routine["EvidenceMemory.surprise"].copy(),
            *(routine[f"EvidenceMemory.{name}"].item() for name in EVIDENCE),
            routine["FilterStep.known_for"].item(),
            DELAY,
            DT,
            {name: shaking(name) for name in FIRST_SHAKING},
            Hum(routine["filter.hum.smooth"].copy(), routine["filter.hum.variance"].item()),
            routine["JitterMemory.variance"].item() ** 0.5,
        )


recorded = cache(Recording)


@pytest.fixture(params=["rotors", "rates"])
def flight(request):
    return recorded(request.param)


def gaps(plain, compiled):
    """The largest differences of the mean and of the covariance, in standard deviations."""
    std = np.sqrt(plain.P.diagonal()) + 1e-12
    mean = minus(compiled.x, plain.x, plain.places)[0] / std
    return np.abs(mean).max(), np.abs((compiled.P - plain.P) / np.outer(std, std)).max()


def test_the_predicted_state(flight):
    """The compiled rate loop takes its error at the middle of a step, which costs a few percent."""
    errors, changes = [], []
    for k, plain in flight.predictions.items():
        step = flight.steps[k]
        before, compiled = flight.plain(step.before), flight.plain(step.predicted)
        np.testing.assert_allclose(compiled.acting, plain.acting, atol=1e-9)
        for values, other in ((errors, compiled), (changes, before)):
            motion = minus(other.x, plain.x, flight.places)[0]
            values.append(np.r_[motion, (other.x["windup"] - plain.x["windup"])[0]])
        for name in SENSORS[1:]:
            size = np.abs(plain.recent[name]).max() + np.abs(before.recent[name]).max()
            share = 0.2 if flight.actuation == "rates" else 1e-3
            np.testing.assert_allclose(compiled.recent[name], plain.recent[name], atol=share * size)
    share = 0.15 if flight.actuation == "rates" else 1e-3
    assert np.all(np.linalg.norm(errors, axis=0) <= share * np.linalg.norm(changes, axis=0) + 1e-12)


def test_the_jacobian_is_the_finite_difference_to_second_order(flight):
    """Blocks that it leaves out altogether are judged by the covariance, in the next test."""
    compiled = np.array([flight.steps[k].predicted["filter.F"] for k in EXAMINED])
    _, moving, size = compiled.shape
    exact = np.array([plain.F[:moving] for plain in flight.predictions.values()])
    for row, rows in flight.places.items():
        for column, columns in flight.places.items():
            found, true = ((F - np.eye(moving, size))[:, rows, columns] for F in (compiled, exact))
            if found.any():
                share = 0.3 if flight.actuation == "rates" else 0.1
                if row == "attitude" and column in ("rate_scale", "integral_gain", "loop_shape"):
                    share = 0.55  # They act at third order, for which h³/4 stands for h³/6.
                if (row, column) == ("position", "torque"):
                    share = 0.3  # The lag times the velocity's third-order term is left out.
                assert np.linalg.norm(found - true) < share * np.linalg.norm(true), (row, column)


def test_whatever_changes_the_rates_within_a_step_turns_the_attitude_too(flight):
    """Else the attitude would tell apart what no motion can."""
    compiled = np.array([flight.steps[k].predicted["filter.F"] for k in EXAMINED])
    acts = [compiled[:, flight.places[row]].any(axis=(0, 1)) for row in ("attitude", "body_rates")]
    assert acts[0][acts[1]].all()


def test_the_predicted_covariance(flight):
    for k, plain in flight.predictions.items():
        step, F = flight.steps[k], np.eye(len(plain.P))
        compiled = flight.plain(step.predicted)
        assert gaps(plain, compiled)[1] < (0.5 if flight.actuation == "rates" else 0.03), k
        # With the compiled Jacobian, no approximation is left.
        F[: len(step.predicted["filter.F"])] = step.predicted["filter.F"]
        P = F @ step.before["filter.covariance"] @ F.T + plain.Q
        if not step.learning:
            split = flight.places["force"].start
            P[:split, split:] = P[split:, :split] = 0
        assert gaps(replace(plain, P=P), compiled)[1] < 1e-3, k


def test_each_sensors_innovation_and_gate(flight):
    for k, (_, seen) in flight.corrections.items():
        published = flight.steps[k].after.record(Innovations)
        for i, name in enumerate(SENSORS):
            assert published.offered[i] == (name in seen), (k, name)
            innovation, deviation, fused = seen.get(name, (np.zeros(0), np.zeros(0), False))
            assert published.fused[i] == fused, (k, name)
            # The last two follow a correction, in which the two filters differ a little.
            error = np.abs(published.values[i, : len(innovation)] - innovation)
            assert np.all(error < (1e-6 if i < 4 else 0.1) * deviation), (k, name)
            np.testing.assert_allclose(published.deviations[i, : len(deviation)], deviation, 0.01)


def test_the_correction(flight):
    """The compiled Jacobian of the attitude is first-order in the mounting. The rest are exact."""
    for k, (plain, seen) in flight.corrections.items():
        mean, covariance = gaps(plain, flight.plain(flight.steps[k].after))
        if "quaternion_wxyz" in seen and seen["quaternion_wxyz"][2]:
            assert mean < (0.5 if k == ACCEPTED else 0.1) and covariance < 0.015, k
        else:
            assert mean < 1e-4 and covariance < 1e-4, k


def test_the_examined_steps_hold_every_case(flight):
    def steps_with(flag, sensor, value=1):
        i = SENSORS.index(sensor)
        return {k for k in EXAMINED if flight.steps[k].after[f"Innovations.{flag}"][i] == value}

    for sensor, absent in ABSENT.items():
        assert steps_with("fused", sensor) and steps_with("offered", sensor, 0) & set(absent)
    assert steps_with("offered", "position", 0) & set(SLOW)
    assert steps_with("offered", "position") - steps_with("fused", "position") == {OUTLIER}
    innovation, deviation, _ = flight.corrections[KNOCK][1]["position"]
    assert np.all(innovation > 5 * deviation)
    assert steps_with("jumped", "quaternion_wxyz") == {ACCEPTED}
    assert not flight.steps[ACCEPTED + 1].learning and flight.steps[EXAMINED[-1]].learning
    assert flight.predictions[EXAMINED[-1]].telling(0.7) > 0


def test_the_plain_filter_keeps_step_on_its_own(flight):
    plain = flight.plain(flight.steps[1].before)
    for step in flight.steps[1:50]:
        step.predict(plain)
        step.correct(plain)
    compiled = flight.plain(step.after)
    assert gaps(plain, compiled)[0] < 0.5
    np.testing.assert_allclose(*(np.sqrt(each.P.diagonal()) for each in (compiled, plain)), 0.25)


def test_the_covariance_stays_positive_in_single_precision(flight):
    """In the compiled filter's form, P − WᵀW, with the examined steps' matrices again and again."""

    def run(precision):
        P = flight.steps[1].before["filter.covariance"].astype(precision)
        for k in islice(cycle(k for k in EXAMINED if k < JUMP), 3000):
            predicted = flight.predictions[k]
            P = propagated(P, predicted.F.astype(precision), predicted.Q.astype(precision))
            for H, R in flight.corrections[k][0].fused:
                H, R = H.astype(precision), R.astype(precision)
                W = solve_triangular(cholesky(H @ P @ H.T + R, lower=True), H @ P, lower=True)
                P -= W.T @ W
        assert P.dtype == precision
        return P.astype(float)

    single, double = run(np.float32), run(np.float64)
    scale = np.sqrt(np.outer(double.diagonal(), double.diagonal()))
    assert np.linalg.eigvalsh(single / scale)[0] > 0
    assert np.abs((single - double) / scale).max() < 0.01
