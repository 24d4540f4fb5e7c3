"""Drawn vehicles whose link, sensors or load misbehave as real ones do, mostly in mid-flight."""

from collections import deque
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.avionics import settled
from benchmarks.avionics_jobs import Jobs
from benchmarks.drawn_cases import change, drawn_case
from benchmarks.mismatches import HEALTHY, placed, with_rotor_inertia
from benchmarks.table import Table, run
from gustline import Trajectory
from gustline.sim import Flaw, Payload, Signals

FLIGHTS, DURATION, ONSET = 50, 10.0, 4.0  # of each kind, s and s
_ABSENT, _LATE = Flaw(absent=True), Flaw(delay=0.06)


class Meddled:
    """A controller whose `step` is `meddle(step, t, state)`."""

    def __init__(self, controller, meddle):
        self._controller, self._meddle = controller, meddle

    def __getattr__(self, name):
        return getattr(self._controller, name)

    def step(self, t, state):
        return self._meddle(self._controller.step, t, state)


def _untouched(step, t, state):
    return step(t, state)


def _outage(duration):
    sent = deque(maxlen=1)

    def meddle(step, t, state):
        if not ONSET < t < ONSET + duration:
            sent.append(step(t, state))
        return sent[0]

    return meddle


def _repeated(times):
    """The loop is quicker than the states, and each comes again with its own stamp."""
    waiting = []

    def meddle(step, t, state):
        waiting[:] = waiting or [(t, state)] * times
        return step(*waiting.pop())

    return meddle


def _queued(before, after):
    """Commands wait for so many steps."""
    queue = deque(maxlen=max(before, after) + 1)

    def meddle(step, t, state):
        queue.appendleft(step(t, state))
        return queue[min(before if t < ONSET else after, len(queue) - 1)]

    return meddle


def _turned(state, turn):
    """As the cameras see it, if their rigid body is turned by this rotation vector."""
    seen = Rotation.from_quat(np.roll(state.quaternion_wxyz, -1)) * Rotation.from_rotvec(turn)
    return replace(state, quaternion_wxyz=np.roll(seen.as_quat(), 1))


def _askew(step, t, state):
    """The rigid body was set up along an arm, and not between two."""
    return step(t, _turned(state, (0, 0, np.pi / 4)))


def _flickering(seed):
    """Markers are hidden and found three times a second, which turns the fit by about 3°."""
    random, turn = np.random.default_rng([seed, 3]), np.zeros(3)

    def meddle(step, t, state):
        if random.random() < 0.03:
            turn[:] = random.integers(2) * random.normal(0, 0.03, 3)
        return step(t, _turned(state, turn))

    return meddle


def _flipped(duration):
    """The cameras take the markers at the front for those at the back."""

    def meddle(step, t, state):
        return step(t, _turned(state, (0, 0, np.pi)) if ONSET < t < ONSET + duration else state)

    return meddle


def _sluggish(step, t, state):
    """It turns 0.6 as readily, as with a load that adds inertia."""
    command = step(t, state)
    if t < ONSET:
        return command
    mean, rates = command.thrust_fractions.mean(), 0.6 * command.body_rates
    fractions = mean + 0.6 * (command.thrust_fractions - mean)
    return replace(command, thrust_fractions=fractions, body_rates=rates)


def _scaled_rates(factor):
    """As when the sticks' range is wrongly stated."""

    def meddle(step, t, state):
        command = step(t, state)
        return replace(command, body_rates=factor * command.body_rates)

    return meddle


def _without_imu(step, t, state):
    return step(t, replace(state, body_rates=None, specific_force=None))


def _stamped_on_arrival(seed):
    """They come up to 4 ms late. Twice a second the link stalls for up to 50 ms, and holds them."""
    random, held, sent = np.random.default_rng([seed, 2]), [], deque(maxlen=1)
    stalls = []

    def meddle(step, t, state):
        held.append(state)
        if sent and len(held) == 1 and random.random() < 0.02:
            stalls[:] = range(random.integers(1, 6))
        if stalls:
            stalls.pop()
            return sent[0]
        t += random.uniform(0, 0.004)
        sent.extend(step(t + 1e-4 * i, each) for i, each in enumerate(held))
        held.clear()
        return sent[0]

    return meddle


def _hovering(case):
    return replace(case, trajectory=Trajectory.hover((0, 0, 5), duration=DURATION))


def _handed_over(case):
    """Another pilot flies at first, whose commands are not given."""
    pilot = case.controller()

    def meddle(step, t, state):
        command = step(t, state, engaged=t > ONSET)
        return command if t > ONSET else pilot.step(t, state)

    return case, meddle


def _dropping(case):
    """The vehicle's file includes a load, which is 0.4 of its mass."""
    load = Payload(mass=0.4 * case.vehicle.mass, drop=ONSET)
    return case.changed(mass_factor=0.6, payload=load), _untouched


def _flawed(case, **flaws):
    return case.changed(signals=Signals(**flaws)), _untouched


def _cameras(case, flaw=_ABSENT, **noise):
    """Their own readings beside the IMU's, with no estimator on board. `flaw` is the velocity's."""
    case = placed(case, "mocap-pose")
    return case.changed(signals=Signals(velocity=flaw), noise=change(case.scenario.noise, **noise))


# From a case on `mocap` to the one that is flown, and to what meddles with its steps.
KINDS = {
    "nothing": lambda c: (c, _untouched),
    "handed-over": lambda c: _handed_over(with_rotor_inertia(_hovering(c))),
    "outage": lambda c: (c, _outage(0.4)),
    "repeated-states": lambda c: (c, _repeated(2)),
    "delay-grows": lambda c: (c, _queued(0, 3)),
    "delay-shrinks": lambda c: (replace(c, delay=c.delay + 0.03), _queued(3, 0)),
    "attitude-falls-behind": lambda c: _flawed(c, attitude=Flaw(delay=0.05, start=ONSET)),
    "position-is-late": lambda c: _flawed(c, position=_LATE, velocity=_LATE),
    "cameras-are-late": lambda c: _flawed(
        _cameras(c), position=_LATE, attitude=_LATE, velocity=_ABSENT
    ),
    "velocity-is-scaled": lambda c: _flawed(c, velocity=Flaw(scale=(0.7, 0.7, 1.0))),
    "velocity-catches-up": lambda c: _flawed(c, velocity=Flaw(delay=0.08, end=ONSET)),
    "accelerometer-freezes": lambda c: _flawed(c, specific_force=Flaw(stuck="xyz", start=ONSET)),
    "position-jumps": lambda c: _flawed(c, position=Flaw(bias=(0.35, 0, 0.35), start=ONSET)),
    "markers-flip": lambda c: (_cameras(c), _flipped(0.3)),
    "markers-flicker": lambda c: (_cameras(c), _flickering(c.scenario.seed)),
    "markers-are-askew": lambda c: (_cameras(c), _askew),
    "tilt-steps": lambda c: _flawed(c, attitude=Flaw(bias=(0.1, 0, 0), start=ONSET)),
    "noisy-position": lambda c: (_cameras(c, position=0.01), _untouched),
    "noisy-attitude": lambda c: (_cameras(c, attitude=0.02), _untouched),
    "noisy-velocity": lambda c: (_cameras(c, None, velocity=0.3), _untouched),
    "no-imu": lambda c: (_cameras(c), _without_imu),
    "stamped-on-arrival": lambda c: (_cameras(c), _stamped_on_arrival(c.scenario.seed)),
    "turns-sluggishly": lambda c: (c, _sluggish),
    "rates-are-doubled": lambda c: (c, _scaled_rates(2.0)),
    "rates-are-halved": lambda c: (c, _scaled_rates(0.5)),
    "load-is-dropped": _dropping,
    "more-thrust": lambda c: (c.changed(thrust_factor=1.5), _untouched),
}


def fly(kind, actuation, seed, learner="adaptive", draw=0):
    case = replace(drawn_case(seed, draw), actuation=actuation)
    case, meddle = KINDS[kind](placed(case, "mocap"))
    return case.fly(Meddled(case.controller(learner), meddle), duration=DURATION)


def outcome(flight):
    """Its error and wobble, and whether it reported trouble and lost control."""
    late, statuses = settled(flight), set(flight.status) - {"state_reset", "disengaged"}
    lost = bool(flight.crash) or "out_of_control" in statuses
    return late.estimate_rmse, late.wobble, not statuses <= HEALTHY, lost


def tally(outcomes, names, jobs):
    """A row for each name, of whose `FLIGHTS` `outcomes(name, seed)` gives each `outcome`."""
    table = Table(
        f"{FLIGHTS} drawn vehicles each: medians from 3 s on, and counts",
        *("Case", "Error [mm]", "Wobble [rad/s]", "Reported trouble", "Out of control"),
    )
    for name, rows in jobs.results(table, outcomes, names):
        errors, wobbles, troubled, lost = np.array(rows).T
        medians = f"{1e3 * np.median(errors):.1f}", f"{np.median(wobbles):.2f}"
        table.add(name, *medians, int(troubled.sum()), int(lost.sum()))
        table.require(not lost.any(), f"{name} loses control of {lost.sum():.0f}")
    return table


def _outcomes(name, seed):
    return [outcome(fly(*name.rsplit("-", 1), seed * FLIGHTS + i)) for i in range(FLIGHTS)]


def mishaps(**options):
    names = [f"{kind}-{actuation}" for kind in KINDS for actuation in ("rates", "rotors")]
    names = [name for name in names if not (name.startswith("rates") and name.endswith("rotors"))]
    return tally(_outcomes, names, Jobs(**options))


if __name__ == "__main__":
    run(__doc__, {"mishaps": mishaps}, **vars(Jobs()))
