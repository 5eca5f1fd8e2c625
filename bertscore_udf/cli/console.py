"""Results go to stdout; progress, logs and warnings to stderr. No user's text is markup."""

import dataclasses
import json
import logging
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from rich import box, progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from bertscore_udf.errors import ScoreWarning
from bertscore_udf.report.text import one_line, visible

_LINE_EVERY_SECONDS = 15
_WIDTH_IN_A_PIPE = 240
MOST_LINES = 60


class GateFailed(Exception):
    pass


def say(message: str) -> None:
    print(visible(message), file=sys.stderr, flush=True)


def show(message: str = "") -> None:
    print(visible(message))


def console() -> Console:
    return Console(width=None if sys.stdout.isatty() else _WIDTH_IN_A_PIPE, highlight=False)


def show_table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1, longest: int = 160
) -> None:
    """The first `left` columns are text, and the rest figures."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for at, header in enumerate(headers):
        table.add_column(
            Text(one_line(header)), justify="left" if at < left else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(one_line("" if cell is None else cell, longest)) for cell in row))
    console().print(table)


def slice_name(dimension: str, value: str | None) -> str:
    from bertscore_udf.stats.slices import label

    return label(dimension, value)


def show_json(value: Any) -> None:
    def plain(other: Any) -> Any:
        if dataclasses.is_dataclass(other) and not isinstance(other, type):
            return dataclasses.asdict(other)
        return other.model_dump(mode="json") if hasattr(other, "model_dump") else str(other)

    print(json.dumps(value, default=plain, indent=2))


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(self.format(record))


@contextmanager
def cli_logging(verbose: bool) -> Iterator[None]:
    """Shows our logs and warnings, and hides the libraries' unless asked."""
    log, handler = logging.getLogger("bertscore_udf"), _Handler()
    before = log.level, log.propagate
    log.addHandler(handler)
    log.setLevel(logging.DEBUG if verbose else logging.INFO)
    log.propagate = False
    with warnings.catch_warnings():
        if not verbose:
            warnings.simplefilter("ignore")
            os.environ.setdefault("HF_HUB_VERBOSITY", "error")
            if not sys.stderr.isatty():
                os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
            for name in ("DataFrameQueryContextLogger", "SQLQueryContextLogger"):
                logging.getLogger(name).disabled = True  # they print each error that we catch
        warnings.simplefilter("always", ScoreWarning)
        warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
        try:
            yield
        finally:
            log.removeHandler(handler)
            log.setLevel(before[0])
            log.propagate = before[1]


@contextmanager
def row_progress() -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal; a line now and then in a log."""
    bar = progress.Progress(
        progress.BarColumn(),
        progress.TextColumn("{task.description}"),
        console=Console(stderr=True),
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
