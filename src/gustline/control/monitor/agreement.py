"""Do the sensors agree with each other?

The velocity must add up to the position, and the body rates to the attitude, whatever the vehicle
is. The pose is what the user asks to control, so it is the other reading that is doubted. These two
checks use no model, since a wrong reading soon corrupts the filter's.
"""

import casadi as ca

from gustline import jit
from gustline.control.model.symbols import clip, clip_norm, followed
from gustline.control.monitor.smoothing import lasting, remember
from gustline.control.signals import SENSORS, Estimate, Sample
from gustline.vehicle import GRAVITY
from gustline.vehicle.dynamics import unpack
from gustline.vehicle.rotations import (
    conjugate,
    from_rotation_vector,
    multiply,
    rotation_matrix,
    to_rotation_vector,
)

# For the velocity and the body rates: the time over which they are added up, the error that is
# always allowed, and the share of their recent peak that a lag may add.
_WINDOWS, _ALLOWED, _SHARES = ca.DM([0.1, 0.08]), ca.DM([0.3, 0.4]), ca.DM([0.4, 0.5])
_LEASH = 1.2  # times what is allowed, so that a jump of the pose is forgotten before it counts
_IN_TROUBLE = 0.5  # of the velocity's allowance, while the flight shows that something is wrong
_OPPOSED = ca.DM([0.13, 0.1])  # m/s and rad/s
_OPPOSED_SHARE = 0.3  # of the `power`, which a lag may give
# On GPS or a barometer, an autopilot's velocity strays from its position's rate, but slowly.
_MOST_DRIFT, _DRIFT_MEMORY = 1.0, 0.3  # m/s, and s beyond the window
_PEAK_MEMORY = 1.0  # s
_NOISE_ALLOWANCE = 3.0  # standard deviations of the pose
_SMOOTH_NOISE = 0.008  # m, the most that is allowed for beyond the position's own jitter
_JITTER_MEMORIES, _MOST_JITTER = ca.DM([1.0, 0.15]), ca.DM([10.0, 0.15])  # s; and m and rad
_FORCE_WINDOW, _FORCE_ALLOWED, _THRUST_ALLOWED = 0.4, 3.0, 0.5  # s, m/s², and of the thrust
_BLOW = 20.0  # m/s²; more is cut off, so that one jolt is no disagreement
_PROOF, _ONE_READING = 0.1, 0.025  # s of disagreement, and the most that one pose gives of it
_SLOWEST_POSE = 0.25  # s between readings
_PROBATION = 3.0  # s of agreement in motion
_LEAST_PACE = 0.2  # of that probation in hover, which shows no wrong frame
_GRAVITY = ca.DM([0, 0, GRAVITY])
_FIRST = SENSORS.index("velocity")


class AgreementMemory(jit.Record):
    """Its arrays of four are for the last four of the `SENSORS`."""

    position = jit.field("m", 3)  # the velocity's sum, drawn to the position
    attitude = jit.field("1", 4)
    drift = jit.field("m/s", 3)  # what the velocity has lately read beyond the position's rate
    age = jit.field("s")  # up to the memory of that
    last_position = jit.field("m", 3)
    last_attitude = jit.field("1", 4)
    waited = jit.field("s", 2)  # since a new position, and a new attitude
    last_slip = jit.field("m and rad", 3, 2)  # the pose's last change, less what they explain
    jitter = jit.field("m and rad", 2)  # the usual change of that: 4 deviations of a white noise
    peaks = jit.field("m/s and rad/s", 2)
    by_pose = jit.field("m/s and rad/s", 3, 2)  # the recent velocity and rates that it shows
    by_reading = jit.field("m/s and rad/s", 3, 2)
    power = jit.field("their squares", 2)  # the recent peak of either
    last_velocity = jit.field("m/s", 3)  # the filter's
    motion_error = jit.field("m/s², world frame", 3)  # the accelerometer's, by that velocity
    force_error = jit.field("m/s²", 3)
    thrust_error = jit.field("share of the thrust")
    disagreed_for = jit.field("s", 4)
    doubted_for = jit.field("s", 4)  # more


def _unit(quaternion: ca.SX) -> ca.SX:
    return quaternion / ca.sqrt(ca.sumsqr(quaternion) + 1e-18)


def restart(memory: AgreementMemory, sample: Sample) -> None:
    memory.clear()
    position, attitude = sample.symbols.position, _unit(sample.symbols.quaternion_wxyz)
    memory.update(
        position=position, attitude=attitude, last_position=position, last_attitude=attitude
    )


def disputed(memory: AgreementMemory) -> ca.SX:
    """Whether the velocity, and the rates, have begun to disagree with a pose that still comes."""
    return (memory.symbols.disagreed_for[:2] > 0) * (memory.symbols.waited < _SLOWEST_POSE)


def _compare(
    past: AgreementMemory, changes: ca.SX, readings: ca.SX, waited: ca.SX, new_pose: ca.SX
) -> tuple[ca.SX, ca.SX, ca.SX, ca.SX]:
    """The next `by_pose`, `by_reading` and `power`, and whether the first two are opposed."""
    shares = ca.diag(new_pose * waited / (_WINDOWS + waited))
    by_pose = past.by_pose + (changes @ ca.diag(1 / waited) - past.by_pose) @ shares
    by_reading = past.by_reading + (readings - past.by_reading) @ shares
    power = ca.fmax(ca.sum1(by_pose**2), ca.sum1(by_reading**2)).T
    power = ca.fmax(power, followed(past.power, 0, new_pose * waited, _PEAK_MEMORY))
    against, allowed = -ca.sum1(by_pose * by_reading).T, _OPPOSED**2 + _OPPOSED_SHARE * power
    opposed = against > allowed
    opposed[1] *= power[1] * waited[1] ** 2 < 1  # a faster spin can seem to run backwards
    return by_pose, by_reading, power, opposed


def update(
    memory: AgreementMemory,
    sample: Sample,
    estimate: Estimate,
    h: ca.SX,
    new_pose: ca.SX,
    troubled: ca.SX,
) -> None:
    """`h` [s] after the last. `new_pose` is 1 for a position, and an attitude, that is new."""
    past, given, now = memory.symbols, sample.symbols, estimate.symbols
    present = given.present[_FIRST:]
    excused = ca.if_else(troubled, 0, past.drift)
    velocity = ca.if_else(present[0], given.velocity - excused, 0)
    rates = ca.if_else(present[1], given.body_rates, 0)
    reported, waited = _unit(given.quaternion_wxyz), past.waited + h
    turn = to_rotation_vector(multiply(conjugate(past.last_attitude), reported))
    shown = ca.vertcat(ca.norm_2(given.position - past.last_position), ca.norm_2(turn)) / waited
    peaks = new_pose * ca.fmin(ca.vertcat(ca.norm_2(velocity), ca.norm_2(rates)), shown)
    peaks = ca.fmax(peaks, followed(past.peaks, 0, h, _PEAK_MEMORY))
    allowed = _ALLOWED + _SHARES * peaks
    changes = ca.horzcat(given.position - past.last_position, turn)
    readings = ca.horzcat(velocity, rates)
    slip = changes - readings @ ca.diag(waited)
    jolts = ca.sqrt(ca.sum1((slip - past.last_slip) ** 2)).T
    jitter = followed(past.jitter, ca.fmin(jolts, _MOST_JITTER), waited, _JITTER_MEMORIES)
    # The filter takes a wrong velocity for a noisy position, so its word alone would excuse one.
    noise = ca.fmin(now.position_noise, _SMOOTH_NOISE + past.jitter[0] / 2), past.jitter[1] / 4
    allowed += _NOISE_ALLOWANCE * ca.vertcat(*noise) / (_WINDOWS + past.waited)
    allowed[0] *= ca.if_else(troubled, _IN_TROUBLE, 1)

    position = past.position + h * velocity
    attitude = _unit(multiply(past.attitude, from_rotation_vector(h * rates)))
    gaps = position - given.position, to_rotation_vector(multiply(conjugate(reported), attitude))
    sizes = ca.vertcat(*map(ca.norm_2, gaps)) / (_WINDOWS + waited)
    kept = [
        present[i] * clip_norm(gap * _WINDOWS[i] / (_WINDOWS[i] + waited[i]), most)
        for i, (gap, most) in enumerate(
            zip(gaps, ca.vertsplit(_LEASH * allowed * _WINDOWS), strict=True)
        )
    ]

    heeded = new_pose[0] * waited[0] / (_WINDOWS[0] + past.age + waited[0])
    drift = clip_norm(excused + heeded * kept[0] / _WINDOWS[0], _MOST_DRIFT)

    felt = ca.if_else(present[2] * now.modelled, given.specific_force - now.specific_force, 0)
    spun = ca.if_else(present[3] * now.modelled, now.thrust_error, 0)
    force_error = followed(past.force_error, clip(felt, -_BLOW, _BLOW), h, _FORCE_WINDOW)
    thrust_error = followed(past.thrust_error, clip(spun, -2, 2), h, _FORCE_WINDOW)
    # If the accelerometer agrees with the motion, it is the model that is wrong.
    state = unpack(now.state)
    pushed = rotation_matrix(state.quaternion_wxyz) @ given.specific_force - _GRAVITY
    unfelt = ca.if_else(present[2], pushed - (state.velocity - past.last_velocity) / h, 0)
    motion_error = followed(past.motion_error, clip(unfelt, -_BLOW, _BLOW), h, _FORCE_WINDOW)
    misread = ca.fmin(ca.norm_2(force_error), ca.norm_2(motion_error))
    sizes = ca.vertcat(sizes, misread, ca.fabs(thrust_error))
    disagrees = present * (sizes > ca.vertcat(allowed, _FORCE_ALLOWED, _THRUST_ALLOWED))
    # A mirrored reading can throw the vehicle so quickly that its error would pass for a lag.
    by_pose, by_reading, power, opposed = _compare(past, changes, readings, waited, new_pose)
    disagrees[:2] = ca.fmax(disagrees[:2], opposed)
    # A gyroscope that is far off tips the vehicle within a few readings, so each then counts more.
    gross = disagrees[1] * ca.norm_2(slip[:, 1]) / allowed[1]
    weights = ca.fmin(ca.fmax(waited, ca.vertcat(0, gross)), _ONE_READING)
    weights = ca.vertcat(new_pose * weights, h, h)
    disagreed_for = lasting(past.disagreed_for, disagrees, weights, 2 * _PROOF)
    served = ca.fmax(past.doubted_for - h * ca.vertcat(clip(peaks, _LEAST_PACE, 1), 1, 1), 0)
    turned = multiply(reported, from_rotation_vector(kept[1]))
    remember(
        memory,
        position=ca.if_else(new_pose[0], given.position + kept[0], position),
        attitude=ca.if_else(new_pose[1], turned, attitude),
        last_position=ca.if_else(new_pose[0], given.position, past.last_position),
        last_attitude=ca.if_else(new_pose[1], reported, past.last_attitude),
        drift=drift,
        age=ca.fmin(past.age + h, _DRIFT_MEMORY),
        waited=(1 - new_pose) * waited,
        last_slip=ca.if_else(ca.repmat(new_pose.T, 3), slip, past.last_slip),
        jitter=ca.if_else(new_pose, jitter, past.jitter),
        peaks=peaks,
        by_pose=by_pose,
        by_reading=by_reading,
        power=power,
        last_velocity=state.velocity,
        motion_error=motion_error,
        force_error=force_error,
        thrust_error=thrust_error,
        disagreed_for=disagreed_for,
        doubted_for=ca.if_else(disagrees * (disagreed_for > _PROOF), _PROBATION, served),
    )
