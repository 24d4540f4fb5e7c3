"""Progress on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_LOG_PERIOD = 5.0  # s between lines, where there is no terminal


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Yield a function to call with the share that is done, from 0 to 1."""
    if not sys.stderr.isatty():
        yield _logger(title)
        return

    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    # No thread redraws it, since that would hold up a control step.
    with Progress(console=Console(stderr=True), transient=True, auto_refresh=False) as bar:
        task, drawn = bar.add_task(escape(title), total=1), 0.0

        def show(share: float) -> None:
            nonlocal drawn
            if time.monotonic() > drawn + 0.1:
                bar.update(task, completed=share, refresh=True)
                drawn = time.monotonic()

        yield show


def _logger(title: str) -> Callable[[float], None]:
    print(f"{title}...", file=sys.stderr)
    first: tuple[float, float] | None = None
    due = time.monotonic() + _LOG_PERIOD

    def show(share: float) -> None:
        nonlocal first, due
        now = time.monotonic()
        began, head_start = first = first or (now, share)
        if now > due and head_start < share < 1:
            left = (now - began) * (1 - share) / (share - head_start)
            print(f"{title}: {share:.0%}, about {left:.0f} s left", file=sys.stderr)
            due = now + _LOG_PERIOD

    return show
