"""One step of the extended Kalman filter, compiled: predict, gate, correct, and look ahead."""

import casadi as ca
import numpy as np

from gustline import jit
from gustline.control import filter_steps as steps
from gustline.control.adaptation import Adaptation
from gustline.control.adaptive import AdaptiveForm
from gustline.control.filter_steps import DELAY_PROBE, GROUP_SIZES, STEP, TUNING
from gustline.control.history import CommandHistory
from gustline.control.kalman import Kalman
from gustline.control.model import Model
from gustline.vehicle.dynamics import RIGID_STATES

# Standard deviations of position, attitude, velocity and rates, past which they were knocked.
# A payload must still show through in the velocity.
_LARGEST_SURPRISES = (10.0, 3.5, 10.0, 3.5)


def record_filter(program: jit.Program, model: Model) -> None:
    recorded = _Filter(program, model)
    predict, correct = program.procedure(recorded.predict), program.procedure(recorded.correct)
    look_ahead = program.procedure(recorded.look_ahead)

    @program.procedure
    def main() -> None:
        predict()
        correct()
        look_ahead()


class _Filter:
    def __init__(self, program: jit.Program, model: Model) -> None:
        self.array, self.model = program.array, model
        form = model.discrepancy if isinstance(model.discrepancy, AdaptiveForm) else None
        self.filtered = model.learned if form else ca.SX(0, 1)
        moving, inputs, learned = model.moving.numel(), model.input.numel(), model.learned.numel()
        kalman = self.kalman = Kalman(program, moving + self.filtered.numel(), moving, RIGID_STATES)
        self.adaptation = Adaptation(program, kalman, form) if form else None
        self.history = CommandHistory(program, inputs)
        self.x = kalman.mean[:moving]
        self.learned = kalman.mean[moving:] if form else self.array("learned", learned)
        self.constants = self.array("constants", model.constants.numel())
        self.step, self.tuning = self.array("step", STEP.size), self.array("tuning", TUNING.size)
        self.sent, self.u = self.array("sent", inputs), self.array("acting", inputs)
        self.h, self.delay = self.array("h"), self.array("delay")
        self.advanced = self.array("advanced", moving)
        self.noise = self.array("noise", len(GROUP_SIZES))
        self.report = self.array("report", 7)
        self.advance = steps.advance(model)

    def told(self, name: str) -> jit.Value:
        return self.step[STEP.places[name].start]

    @property
    def longest_step(self) -> jit.Value:
        return self.tuning[TUNING.places["longest_step"].start]

    def predict(self) -> None:
        kalman, history, h, x = self.kalman, self.history, self.h, self.x
        linearise = steps.linearise(self.model, self.filtered)
        F, noise = self.array("jacobian", len(x), len(kalman.mean)), self.array("added", len(x))
        earlier, elapsed = self.array("earlier", len(self.u)), self.told("elapsed")
        point = x, self.learned, self.u, self.constants, h

        history.push(self.sent, elapsed)
        substeps = jit.ceil(elapsed / self.longest_step)
        h[()] = elapsed / substeps
        age = jit.Variable(self.delay[()] + elapsed)
        for _ in jit.loop(substeps):
            history.mean(self.u, age.value - h[()], age.value)
            history.mean(earlier, age.value - h[()] + DELAY_PROBE, age.value + DELAY_PROBE)
            age.value -= h[()]
            jit.call(linearise, *point, earlier, self.step, self.tuning, F, noise)
            jit.call(self.advance, *point, self.advanced)
            jit.copy(x, self.advanced)
            if self.adaptation:
                self.adaptation.screen(F, h[()], self.noise[-1])
            kalman.predict(F, ca.DM(linearise.sparsity_out(0), 1).full() > 0, noise)
        if self.adaptation:
            with jit.when(self.told("learning") > 0):
                self.adaptation.drift(elapsed)
            with jit.when(self.told("learning").equals(0)):
                kalman.decouple()

    def correct(self) -> None:
        kalman, adaptation, x = self.kalman, self.adaptation, self.x
        variances = kalman.covariance.diagonal[:RIGID_STATES]
        measurement, innovation, spread = (
            self.array(name, RIGID_STATES) for name in ("measurement", "innovation", "spread")
        )
        noise, next_noise, surprise = (
            self.noise,
            self.array("next_noise", 4),
            self.array("surprise", 4),
        )
        samples = self.array("samples")

        seen = x[:RIGID_STATES], measurement, variances, noise, self.step, self.tuning
        jit.call(steps.innovate(), *seen, innovation, spread, surprise)
        accepted = self.told("measured") > 0
        for group in range(len(surprise)):
            accepted &= surprise[group] < 1
        self.report[-1] = jit.select(accepted, 1.0, 0.0)
        with jit.when(accepted):
            if adaptation:
                adaptation.watch_for_shock(innovation, variances, spread)
            # What no parameter could have caused must not be blamed on the least certain one.
            for entry, most in enumerate(np.repeat(_LARGEST_SURPRISES, GROUP_SIZES).tolist()):
                least = innovation[entry] * innovation[entry] * most**-2 - spread[entry]
                variances[entry] = jit.maximum(variances[entry], least)
            kalman.correct(innovation, spread)
            for i in range(RIGID_STATES, len(x)):
                x[i] = jit.minimum(jit.maximum(x[i], 0.0), 1.0)
            evidence = innovation, kalman.change[0, :RIGID_STATES], variances
            jit.call(steps.estimate_noise(), *evidence, noise, samples, next_noise)
            jit.copy(noise, next_noise)
            samples[()] += 1
            if adaptation:
                with jit.when(self.told("learning") > 0):
                    adaptation.learn(self.step[STEP.places["elapsed"]])

    def look_ahead(self) -> None:
        """Run on through the commands that are still on their way, and sum up for the guard."""
        model, h, learned, constants = self.model, self.h, self.learned, self.constants
        situation = self.array("situation", len(self.x) + len(learned))
        forecast = situation[: len(self.x)]
        jit.copy(forecast, self.x)
        jit.copy(situation[len(self.x) :], learned)
        jit.call(steps.total_delay(model), learned, constants, self.delay)
        delay, longest = self.delay[()], self.longest_step
        count = jit.select(delay > 1e-5, jit.ceil(delay / longest), 0.0)  # none for NaN, too
        h[()] = delay / count
        age, coming = jit.Variable(delay), self.array("coming", len(self.u))
        for _ in jit.loop(count):
            self.history.mean(coming, age.value - h[()], age.value)
            age.value -= h[()]
            jit.call(self.advance, forecast, learned, coming, constants, h, self.advanced)
            jit.copy(forecast, self.advanced)

        disturbance, trusted = self.array("disturbance", 3), self.array("trusted", len(learned))
        jit.call(steps.disturbance(model), forecast, learned, self.sent, constants, disturbance)
        judge = trusted if self.adaptation else learned
        jit.call(steps.report(model), self.x, judge, self.sent, constants, self.report[:-1])
