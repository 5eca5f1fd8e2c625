"""Results go to stdout; progress, logs and warnings to stderr. No user's text is markup."""

import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from bertscore_udf.report.text import one_line, visible

_WIDTH_IN_A_PIPE = 240
MOST_LINES = 60


def say(message: str) -> None:
    print(visible(message), file=sys.stderr, flush=True)


def show(message: str = "") -> None:
    print(visible(message))


def show_line(text: object) -> None:
    print(one_line(text))


def console() -> Console:
    width = None if sys.stdout.isatty() else _WIDTH_IN_A_PIPE
    return Console(width=width, highlight=False, force_jupyter=False)


def show_table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1, longest: int = 160
) -> None:
    """The first `left` columns are text, and the rest figures."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, header in enumerate(headers):
        table.add_column(
            Text(one_line(header)), justify="left" if position < left else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(one_line("" if cell is None else cell, longest)) for cell in row))
    console().print(table)
