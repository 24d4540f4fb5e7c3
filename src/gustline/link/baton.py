"""Lets a thread keep a link going whenever its user's own thread is busy elsewhere."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Baton:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._queue = threading.Lock()  # A lock alone would go straight back to the keeper.
        self._keeping = False

    @contextmanager
    def held(self) -> Iterator[None]:
        if not self._lock.acquire(blocking=False):
            self._wait_in_line()
        try:
            yield
        finally:
            self._lock.release()

    def keep(self, turn: Callable[[], None]) -> None:
        """Call `turn` again and again on a new thread, while nobody else holds the baton."""

        def run() -> None:
            while self._keeping:
                self._wait_in_line()
                try:
                    if self._keeping:
                        turn()
                finally:
                    self._lock.release()

        self._keeping = True
        threading.Thread(target=run, name="gustline-link", daemon=True).start()

    def retire(self) -> None:
        self._keeping = False

    def _wait_in_line(self) -> None:
        with self._queue:
            self._lock.acquire()
