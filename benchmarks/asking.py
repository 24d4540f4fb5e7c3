"""Flights in which the controller is asked for things on the way. Each returns its figures."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

import gustline
from benchmarks.rig import HOME, Crashed, Figure, once, streaming
from gustline import Limits, State, Trajectory
from gustline.control.given import as_symbols, limit_values
from gustline.control.model.airframe import Airframe
from gustline.control.reference.envelope import Pace, paces
from gustline.sim import Deck, Noise
from gustline.sim.plant import Physics
from gustline.trajectory.piecewise import recut
from gustline.trajectory.standard import standard_knot
from gustline.vehicle import GRAVITY

LATENESS = (0.01, 0.06)  # s
KNOT = standard_knot()
_LEAD_IN = 1.5  # s, for the estimator to settle before the request
_TOO_FAST = {"hummingbird": 1.8, "crazyflie": 1.1, "x500": 1.1, "hexarotor": 1.6}  # the knot's rate


def _moving_until(when, velocity, request):
    then = once(when, request)

    def ask(controller, t, state):
        if t < when:
            controller.set_reference(gustline.Setpoint(velocity=velocity))
        then(controller, t, state)

    return ask


def _hold_here(controller, state):
    controller.set_reference(state.position)


def _lengths(vectors):
    return np.linalg.norm(vectors, axis=-1)


def _rmse(flight, since=0.0):
    """[mm]"""
    return 1e3 * np.sqrt(np.mean(_lengths(flight.errors[flight.time >= since]) ** 2))


def stop(rig, speed, hold=False):
    """From level flight, by `stop()`, or by `set_reference(state.position)`."""
    request = _hold_here if hold else lambda controller, _: controller.stop()
    ask = _moving_until(2.0, (speed, 0, 0), request)
    flight = rig.fly(ask, 5.5, start=State(HOME, (1, 0, 0, 0), (speed, 0, 0), (0, 0, 0)))
    first = flight.time.searchsorted(2.0)
    distance = _lengths(flight.true_position[first:] - flight.true_position[first]).max()
    braking = _lengths(flight.true_velocity[first]) ** 2 / (2 * 0.7 * GRAVITY)
    figures = [Figure("Distance [m]", distance, 1.5 * braking + 0.3)]
    if not hold:
        figures.append(Figure("Speed after 3.5 s [m/s]", _lengths(flight.true_velocity[-1]), 0.1))
    return figures


def hold_in_descent(rig):
    """Told to hold its position at 1.5 m, at 3 m/s downwards."""
    start = State((0, 0, 7.5), (1, 0, 0, 0), (0, 0, -3), (0, 0, 0))
    flight = rig.fly(_moving_until(2.0, (0, 0, -3), _hold_here), 4.0, start=start)
    heights = flight.true_position[flight.time >= 2.0, 2]
    return [Figure("Height lost [m]", heights[0] - heights.min(), 1.5 * 9 / (1.4 * GRAVITY) + 0.3)]


def pace(vehicle, speed=None):
    """What the generator plans a far goal with, but at the whole of a speed limit."""
    ability, limits = as_symbols(Airframe.of(vehicle).ability), as_symbols(limit_values(None))
    easy = Pace(*map(float, paces(ability, limits)[0]))
    return easy._replace(speed=speed or easy.speed)


def least_time(distance, limits):
    """From rest to rest, for a point with no limit on snap that reaches its top speed."""
    acceleration = min(limits.acceleration, math.sqrt(limits.speed * limits.jerk))
    ramp = limits.speed / acceleration + acceleration / limits.jerk
    assert distance >= limits.speed * ramp
    return distance / limits.speed + ramp


def far_goal(rig, offset, speed=None, noisy=False):
    """It has arrived once it stays within 5 cm."""
    distance = math.hypot(*offset)
    least = least_time(distance, pace(rig.vehicle, speed))
    ask = once(_LEAD_IN, lambda controller, _: controller.set_reference(HOME + offset))
    options = {"noise": Noise()} if noisy else {}
    limits = Limits(speed=speed) if speed else None
    flight = rig.fly(ask, _LEAD_IN + 1.2 * least + 1.5, limits=limits, **options)
    moved = flight.true_position - HOME
    away = _lengths(moved - offset) > 0.05
    took = math.inf if away[-1] else flight.time[away].max() - _LEAD_IN
    return [
        Figure("Off the line [m]", _lengths(np.cross(moved, offset)).max() / distance, 0.1),
        Figure("Time [s]", took, 1.2 * least),
        Figure("Least time [s]", least),
    ]


def beyond_thrust(rig, name, duration=15.0):
    if name == "knot":
        path = standard_knot(_TOO_FAST[rig.name], duration=15)
    else:
        most = GRAVITY / rig.vehicle.hover_fractions.max()
        path = Trajectory.circle(radius=5, speed=(10 * most) ** 0.5, duration=15, ramp=4, height=10)
    flight = rig.fly(None, duration, path=path, ground=True)
    heights, asked = flight.true_position[:, 2], flight.reference[:, 2]
    outside = max(asked.min() - heights.min(), heights.max() - asked.max(), 0)
    return [
        Figure("Outside the path's heights [m]", outside, 1.0),
        Figure("Largest error of height [m]", np.abs(heights - asked).max()),
    ]


def knot_setpoints(rig, rate, fields, duration=15.0):
    """The first `fields` of position, velocity and acceleration, stamped and late."""

    def send(controller, stamp, _):
        names = ("position", "velocity", "acceleration")[:fields]
        values = {name: KNOT.evaluate(stamp, order)[:3] for order, name in enumerate(names)}
        controller.set_reference(gustline.Setpoint(time=stamp, **values))

    flight = rig.fly(streaming(rate, send, LATENESS, rig.seed), duration, path=KNOT)
    return [Figure("RMSE [mm]", _rmse(flight), {3: 20.0, 2: 50.0, 1: 200.0}[fields])]


def line_of_positions(rig):
    """Bare positions at 50 Hz, along a line at 3 m/s."""

    def send(controller, stamp, _):
        controller.set_reference(HOME + np.array([3 * stamp, 0, 0]))

    flight = rig.fly(streaming(50, send), 6.0)
    return [Figure("Behind [m]", 3 * flight.time[-1] - flight.true_position[-1, 0])]


def _window(path, start, duration=2.0):
    inner = path.breaks[(path.breaks > start + 1e-6) & (path.breaks < start + duration - 1e-6)]
    breaks = np.r_[start, inner, start + duration]
    return Trajectory(breaks - start, recut(path, breaks[:-1]))


def straight_previews(rig, duration=15.0):
    """Ten times a second, the knot's tangent at its present velocity."""

    def send(controller, stamp, _):
        coefficients = _window(KNOT, stamp).coefficients[:1] * (np.arange(8) < 2)
        controller.set_reference(Trajectory(np.array([0.0, 2.0]), coefficients), start=stamp)

    return [Figure("RMSE [mm]", _rmse(rig.fly(streaming(10, send), duration, path=KNOT)), 50.0)]


def late_plans(rig, lateness=LATENESS, duration=15.0):
    """Ten times a second, the knot's next two seconds."""

    def send(controller, stamp, _):
        controller.set_reference(_window(KNOT, stamp), start=stamp)

    whole = _rmse(rig.fly(None, duration, path=KNOT))
    late = _rmse(rig.fly(streaming(10, send, lateness, rig.seed), duration, path=KNOT))
    return [Figure("RMSE [mm]", late), Figure("Over the whole path's [mm]", late - whole, 2.0)]


def velocity_step(rig, velocity):
    def send(controller, stamp, _):
        controller.set_reference(gustline.Setpoint(velocity=np.multiply(velocity, stamp >= 1.5)))

    flight = rig.fly(streaming(50, send), 5.0)
    shares = flight.true_velocity @ velocity / np.dot(velocity, velocity)
    return [
        Figure("Overshoot [%]", 100 * (shares.max() - 1), 5.0),
        Figure("Error at the end [%]", 100 * abs(shares[-1] - 1), 5.0),
    ]


def replanning(rig, duration=10.0):
    """Ten times a second, a path from the measured position and velocity to a goal 10 m off."""
    goal = HOME + np.array([8.0, 6.0, 0.0])

    def send(controller, _, seen):
        path = Trajectory.through([seen.position, goal], speed=3, start_velocity=seen.velocity)
        controller.set_reference(path)

    flight = rig.fly(streaming(10, send), duration)
    away = _lengths(flight.true_position - goal)
    return [
        Figure("Left to go [m]", away[-1], 0.05),
        Figure("Last over 0.1 m away [s]", flight.time[away > 0.1].max()),
    ]


def sudden_yaw(rig):
    """A hover that turns at 4 rad/s from its first instant."""
    coefficients = np.zeros((1, 4, 8))
    coefficients[0, :3, 0], coefficients[0, 3, 1] = HOME, 4.0
    path = Trajectory(np.array([0.0, 5.0]), coefficients)
    ask = once(_LEAD_IN, lambda controller, _: controller.set_reference(path))
    return [Figure("Largest error [m]", rig.fly(ask, 6.0).max_error)]


GROUNDS = {
    "still ground": Deck(),
    "slope": Deck(slope=(0.2, 0.0)),
    "deck": Deck(velocity=(1.0, 0.0), heave=0.2),
}


def landing(rig, ground, when=2.0, aim=None):
    """From 1 m, by `land()` at `when`, or by a set-point at the height `aim`.

    It idles once its thrust stays within a tenth of the weight of the least. A plant may give
    another thrust than is commanded, which no sensor can tell from a mass.
    """
    deck = GROUNDS[ground]

    def request(controller, _):
        if aim is None:
            controller.land(velocity=deck.velocity)
        else:
            controller.set_reference((0, 0, aim))

    flight = rig.fly(once(when, request), when + 8, start=State.at_rest((0, 0, 1)), deck=deck)
    scenario, time = flight.setup.scenario, flight.time
    feet = Physics.of(rig.vehicle, scenario).feet
    turns = Rotation.from_quat(np.roll(flight.true_quaternion_wxyz, -1, axis=1))
    lowest = np.min([turns.apply(foot) @ deck.normal for foot in feet], axis=0) - feet[0, 2]
    touching = np.array(list(map(deck.clearance, time, flight.true_position))) + lowest < 0.001
    if not touching.any():
        raise Crashed("it never touched down")
    touch = touching.argmax()
    closing = (deck.velocity_at(time[touch - 1]) - flight.true_velocity[touch - 1]) @ deck.normal
    idle = rig.vehicle.motor.idle_fraction + 0.1 * rig.vehicle.hover_fractions.mean()
    pushing = flight.thrust_fractions.mean(axis=1) > idle
    idling = math.inf if pushing[-1] else time[pushing].max() - time[touch]
    mass, before = flight.mass[[-1, time.searchsorted(when)]]
    hovering = flight.thrust_fractions[(when / 2 < time) & (time < when)]
    seeming = rig.vehicle.mass * hovering.mean() / rig.vehicle.hover_fractions.mean()
    errors = 100 * abs(mass / np.array([rig.vehicle.mass, seeming]) - 1)
    return [
        Figure("Touchdown [m/s]", closing, 0.5 if aim is None else None),
        Figure("Until idle [s]", idling, 1.0),
        Figure("Mass, off the true one [%]", errors[0]),
        Figure("Mass, off that or the one that the hover shows [%]", errors.min(), 3.0),
        Figure("Change of mass since the request [%]", 100 * abs(mass / before - 1), 3.0),
    ]
