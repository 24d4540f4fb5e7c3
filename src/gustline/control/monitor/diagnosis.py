"""The likely cause of a status, in a sentence."""

from enum import Enum


class Cause(Enum):
    """Where the evidence fits several, the one that stands later here is given."""

    UNKNOWN = "The vehicle does not follow its plan, and the cause is not known."
    FORCE = "Half the weight or more pushes the vehicle sideways, and the cause is not known."
    SOLVER = "The optimiser found no plan, so a simple law steadies the vehicle."
    UPSET = "The vehicle is upside down, so a simple law rights it."
    GROUND = "The vehicle rests on the ground, or something struck it."
    REJECTED = "The last state or its time stamp was implausible, and was left out."
    JUMP = "The state estimate or its clock jumped."
    STRAINED = (
        "A rotor is at full thrust, though the path needs less: a rotor is weak, or the vehicle is "
        "heavy or pushed hard."
    )
    PATH = "The path asks for more thrust than the rotors have."
    SWINGING = "A force swings to and fro, as that of a slung load does."
    SHAKING = (
        "The vehicle oscillates: the delay or the rate loop's lag is probably longer than stated."
    )
    HEAVY = (
        "Full thrust does not hold the vehicle up: it is too heavy, or its battery or a rotor is "
        "too weak."
    )
    TUMBLING = (
        "The vehicle does not turn as commanded: a rotor has failed, or the rotors' order or "
        "directions or the attitude's frame are wrong."
    )
    LATE = "The vehicle answers late, and oscillates: the delay is far longer than stated."
    BLOCKED = "The vehicle presses against something, such as a wall, that it cannot pass."
    MISSING = "No usable position or attitude arrives."
    ROTOR_SPEEDS = "The rotor speeds disagree with the commands: check their unit and order."
    ACCELEROMETER = "The accelerometer disagrees with the motion: check its frame and unit."
    GYROSCOPE = "The body rates disagree with the attitude: check the frame and unit of each."
    VELOCITY = "The velocity disagrees with the position: both must be in the world frame, z up."
    STUCK_MOTION = "The velocity or the body rates are stuck: they repeat while the stamps advance."
    STUCK_POSE = "The position or the attitude is stuck: it repeats while the stamps advance."


CAUSES = (None, *Cause)
BY_TERMS = len(CAUSES)
"""In the place of a cause's code, where a user's cost or constraint is at fault."""


def code(cause: Cause | None) -> int:
    return CAUSES.index(cause)
