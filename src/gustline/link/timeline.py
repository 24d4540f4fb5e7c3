"""One rising time for the controller and the recording, from stamps that may jump or rewind."""

from enum import Enum, auto

from gustline.link.clock import SECOND

LONGEST_GAP = 3 * SECOND // 2
_LATE = SECOND // 4  # as far back as a message that was merely overtaken


class Step(Enum):
    NEXT = auto()
    DROPPED = auto()
    """A repeated or overtaken stamp, or a jump that the next stamp has yet to confirm."""
    JUMPED = auto()
    REWOUND = auto()


class Timeline:
    def __init__(self) -> None:
        self.time = 0  # ns
        self.stamp: int | None = None
        """The last that was accepted."""
        self._suspect: int | None = None

    def place(self, stamp: int) -> Step:
        """Move `time` on to this stamp, unless it is dropped."""
        gap = 0 if self.stamp is None else stamp - self.stamp
        if self.stamp is None or 0 < gap <= LONGEST_GAP:
            step = Step.NEXT
        elif -_LATE < gap <= 0:
            return Step.DROPPED
        elif self._suspect is None or not 0 < stamp - self._suspect <= LONGEST_GAP:
            self._suspect = stamp
            return Step.DROPPED
        else:
            step, gap = Step.JUMPED if gap > 0 else Step.REWOUND, LONGEST_GAP + _LATE
        self.time += gap
        self.stamp, self._suspect = stamp, None
        return step
