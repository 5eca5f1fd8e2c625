"""Shows that long work is going on."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich import progress
from rich.console import Console

from bertscore_udf.report.screens.console import say

_LINE_EVERY_SECONDS = 15


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(self.format(record))


@contextmanager
def shown_logs(level: int) -> Iterator[None]:
    log, handler = logging.getLogger("bertscore_udf"), _Handler()
    before = log.level, log.propagate
    log.addHandler(handler)
    log.setLevel(level)
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(before[0])
        log.propagate = before[1]


@contextmanager
def notebook_progress(
    given: Callable[[int, int], None] | None,
) -> Iterator[Callable[[int, int], None] | None]:
    """In a notebook, each stage and the rows done are shown unless the caller shows its own."""
    if given or not ("IPython" in sys.modules and sys.modules["IPython"].get_ipython()):
        yield given
        return
    with shown_logs(logging.INFO), row_progress() as progress:
        yield progress


@contextmanager
def row_progress() -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal; a line now and then in a log."""
    bar = progress.Progress(
        progress.BarColumn(),
        progress.TextColumn("{task.description}"),
        console=Console(stderr=True, force_jupyter=False),
        transient=True,
    )
    task = bar.add_task("")
    first: tuple[float, int] | None = None
    latest, said = (0.0, -1), (0.0, -1)

    def update(done: int, total: int) -> None:
        nonlocal first, latest, said
        now = time.monotonic()
        first = first or (now, done)
        latest = latest if done == latest[1] else (now, done)
        line = f"{done:,} of {total:,} rows"
        if first[1] < done < total:
            left = (latest[0] - first[0]) / (done - first[1]) * (total - done) - (now - latest[0])
            line += f", about {timedelta(seconds=max(1, round(left)))} left"
        if sys.stderr.isatty():
            bar.update(task, completed=done, total=total, description=line)
            (bar.start if done < total else bar.stop)()
        elif done != said[1] and (done == total or now - said[0] >= _LINE_EVERY_SECONDS):
            said = (now, done)
            say(line)

    try:
        yield update
    finally:
        if bar.live.is_started:
            bar.stop()
