"""The records that pass between the stages of a step. Each has one writer.

A field called `state` is a rigid body's 13 numbers, in the order and units of `State`. An `input`
is each rotor's thrust fraction, or with rate actuation their mean and three body rates [rad/s].
"""

from dataclasses import dataclass

from gustline.control import timing
from gustline.jit import Record, field, flag
from gustline.vehicle import Status
from gustline.vehicle.dynamics import RIGID_STATES

STATUSES = tuple(Status)
CLEAR_VELOCITY = 0.01
"""The doubt [m/s] below which one step's change of the velocity can be learned from."""
SENSORS = (
    "position",
    "quaternion_wxyz",
    "velocity",
    "body_rates",
    "specific_force",
    "rotor_speeds",
)
"""Each by its field of `State` and `Sample`."""


OPEN = 1e4
"""Stands for a limit that is not set."""

PLANES = 2
"""At each node, between the vehicle and the nearest obstacles."""


class Setup(Record):
    """What follows from the vehicle and the settings. `set_up` writes it."""

    constants = field("see Model.constants", "constants")
    period = field("s")
    intervals = field("s", "intervals")
    hover_input = field("input", "inputs")
    least_input = field("input", "inputs")
    most_input = field("input", "inputs")
    attitude_lags = field("s", 3)  # the inverse of an attitude loop's gains; 0 without one
    most_turning = field("rad/s²", 3)  # of the commanded rates


class Sample(Record):
    """The arguments of one step. The `Controller` writes it, and `admit` weeds it."""

    stamp = timing.stamp()
    present = field("1 or 0", len(SENSORS))  # a reading that is not stays as it last was
    voltage = field("V")  # 0 if none was given
    overridden = flag()  # `applied` acted, and not the last command
    engaged = flag()
    position = field("m", 3)
    quaternion_wxyz = field("1", 4)
    velocity = field("m/s", 3)
    body_rates = field("rad/s", 3)
    specific_force = field("m/s²", 3)
    rotor_speeds = field("rad/s", "rotors")
    applied = field("input", "inputs")  # NaN where it is not known
    plausible = flag()  # no reading had to be taken out


class Estimate(Record):
    """The vehicle at the sample's time, and what became of the sample. `estimation` writes it."""

    elapsed = field("s")  # since the last step
    state = field("SI", RIGID_STATES)
    thrusts = field("thrust fraction", "thrusts")
    acting = field("input", "inputs")  # over the last step
    sink = field("m/s²")  # the downward acceleration, by the model that is trusted
    specific_force = field("m/s², body frame", 3)  # by the filter's model
    unexplained = field("m/s², world frame", 3)  # the part of it that has no known cause
    bump = field("m/s", 3)  # a jump of the velocity in this step
    thrust_error = field("share of the thrust")  # what the rotors' speeds imply, beyond `thrusts`
    position_noise = field("m")
    velocity_noise = field("m/s")
    velocity_doubt = field("m/s")  # of the estimate, horizontally
    position_scatter = field("m")  # the white part of its horizontal noise
    position_drift = field("m/√s", 3)  # beyond the motion
    force_drift = field("m/s²/√s")  # horizontal
    hum = field("m/s²")  # the accelerometer's noise, as far as it is smooth
    delay_doubt = field("s")
    excess_rate_lag = field("s")  # over the stated one
    rate_lag_doubt = field("s")
    correction = field("SI", 4, 4)  # to the forecast's x, y, z and yaw, and three derivatives
    force_correction = field("m/s², world frame", 3)  # the acceleration's, without a turn's
    timely = flag()  # the sample's stamp was good
    modelled = flag()  # and the model should explain it: in the air, with known inputs
    accepted = flag()  # no reading of the state was rejected
    instructive = flag()  # accepted, and fit to learn from
    adopted = flag()  # taken as the state, with no conclusion drawn from the difference
    jumped = flag()  # a lasting jump was accepted
    moved = flag()  # and it was one of the position
    leapt = flag()  # see `Innovations`
    turned = flag()  # the heading is far off, and is being corrected
    first = flag()  # no state had been usable before
    guessing = flag()  # the velocity, ever since the state was adopted
    lost = flag()  # none has been for too long
    struck = flag()  # the accelerometer felt a blow


class Innovations(Record):
    """How each of the `SENSORS` fared. `estimation` writes it."""

    offered = field("1 or 0", len(SENSORS))  # it had a new reading
    fused = field("1 or 0", len(SENSORS))
    jumped = field("1 or 0", len(SENSORS))  # it was fused after being rejected again and again
    age = field("s", len(SENSORS))  # since it was last fused
    values = field("the sensor's", len(SENSORS), "rotors")  # the reading less its prediction
    deviations = field("the sensor's", len(SENSORS), "rotors")  # that were expected
    leapt = flag()  # the attitude, which is left out in case it leaps back


class Forecast(Record):
    """The vehicle when the next command reaches it. `estimation` writes it."""

    time = timing.instant()
    delay = field("s")  # since the sample's time, which is its position's
    position_lag = field("s")  # the part of that by which the position trails the other readings
    state = field("SI", RIGID_STATES)
    thrusts = field("thrust fraction", "thrusts")
    learned = field("see the learner's form", "learned")
    term_values = field("see Model.term_values", "term_values")  # near the estimate
    caution = field("1")  # the added cost of a change in roll and pitch torque, over its weight
    tracked_height = field("arms")  # over the centre of mass, of the position in `state`
    spin_up = field("s")  # see `Model.accelerations_under`
    added_rates = field("rad/s", 3)  # what the vehicle will turn beyond the commanded ones
    rate_scale = field("1")  # the logarithm of the autopilot's factor on roll and pitch rates
    added_thrust = field("thrust fraction")  # by which the plan's is ahead of the one to command
    heading_offset = field("rad")  # the reported yaw less that of `state`
    reported_attitude = field("1", 4)  # what its sensor will read, halfway through the command
    disturbance = field("m/s², world frame", 3)  # what is learned adds this


class Verdict(Record):
    """What the evidence allows. `monitor` writes it."""

    status = field("place in STATUSES")
    cause = field("place in CAUSES")
    set_aside = field("1 or 0", len(SENSORS))  # the filter is not to use it
    disputed = field("1 or 0", len(SENSORS))  # nor while it begins to disagree with the pose
    misled = flag()  # by one that was set aside just now, a wrong delay, or a lost flight
    start_over = flag()  # control stays lost, so not even the trusted note is to be trusted
    excess_delay = field("s")  # over the stated one, in the step where that is proved; else 0
    degraded = flag()  # fly gently, on what was learned before the trouble
    troubled = flag()  # degraded, out of control or short of thrust, and making up for it
    blocked = flag()  # by something that the vehicle is only to lean on
    barrier = field("1, 1 and m", 3)  # (a, b, c): the targets keep to a x + b y ≤ c
    swing = field("m/s², world frame", 2)  # the force of a load that swings; else 0
    tracking = flag()  # else there is nothing to track: only come level and to rest
    reset = flag()  # the state jumped
    grounded = flag()
    touching = flag()  # it is grounded, or has been told to take off and has not risen yet
    touches_down = flag()  # perhaps: it lands, and something has begun to hold it up
    resting = flag()  # the ground carries most of the weight
    idle = flag()  # it has landed, and is not asked to rise
    note_knowledge = flag()  # what is learned by now may be trusted later
    take_back = flag()  # what was learned since the trusted note is wrong


class Targets(Record):
    """What the optimiser is to follow, at each node of the horizon. `reference` writes it."""

    states = field("SI", "nodes", RIGID_STATES)
    inputs = field("input", "nodes", "inputs")
    planes = field("1, 1, 1 and m", "nodes", "planes")  # (n, c) for each: n · position ≥ c
    error = field("m", 3)  # from the vehicle to the nearest path that it could fly
    demand = field("m/s²")  # the size of the path's acceleration, without the feedback's
    lacking = field("m/s²")  # what the path asks beyond the thrust
    rises = flag()  # the path does, or is about to
    takes_off = flag()  # they climb from where the vehicle was
    lands = flag()  # they descend until something carries the vehicle
    behind = flag()  # that path is far from the one asked for
    governed = flag()  # they depart from the path, which cannot be flown
    acrobatic = flag()  # they are in a loop or a flip, and may be upside down
    departed = flag()  # they have just turned to a new goal
    rejoined = flag()  # they start afresh from the vehicle, so the last plan is no guide
    returning = flag()  # and have been far from the path ever since


class Plan(Record):
    """The optimiser's answer. `mpc` writes it."""

    solved = flag()
    guides = flag()  # the next one, as its guess
    input = field("input", "inputs")  # the first
    positions = field("m", "nodes", 3, lanes=True)


class Output(Record):
    """The fields of a `Command`, and the input that they amount to. `output` writes it."""

    input = field("input", "inputs")
    thrust_fractions = field("1", "rotors")
    rotor_speeds = field("rad/s", "rotors")
    throttles = field("1", "rotors")
    collective_thrust = field("N")
    collective_throttle = field("1")
    body_rates = field("rad/s", 3)
    quaternion_wxyz = field("1", 4)
    status = field("place in STATUSES")
    cause = field("place in CAUSES, or BY_TERMS")  # of that status


@dataclass(frozen=True)
class Memory:
    """What the later stages of one step hand to the first stage of the next.

    Whatever else lasts is a stage's own, in a record of its folder whose name ends in `Memory`.
    """

    verdict: Verdict
    targets: Targets
    output: Output
