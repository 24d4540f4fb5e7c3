"""What a process that flies asks of Python and of the system."""

import gc
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# Python's 5 ms would let another thread hold up a step several times over.
_THREAD_SLICE = 0.0002  # s


def make_punctual() -> None:
    sys.setswitchinterval(_THREAD_SLICE)
    # A full collection of everything imported so far would take several periods.
    gc.freeze()


@contextmanager
def stop_signals() -> Iterator[list[int]]:
    """Yield the list of stop signals received. None of them can cut a step or a save short."""
    received: list[int] = []
    numbers = [signal.SIGINT, signal.SIGTERM]
    # Windows has no hang-up, and nohup ignores it.
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    handlers = [signal.signal(number, lambda got, _: received.append(got)) for number in numbers]
    try:
        yield received
    finally:
        for number, handler in zip(numbers, handlers, strict=True):
            signal.signal(number, handler)
