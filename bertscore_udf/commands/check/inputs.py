"""Reads a check's two sides into pairs."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import pandas as pd

from bertscore_udf.config import Config, InputSettings
from bertscore_udf.errors import InputError
from bertscore_udf.rows.checking import CheckedInput, Earlier, check_logs
from bertscore_udf.rows.local_input import open_local, require_small
from bertscore_udf.rows.reader import read_logs
from bertscore_udf.rows.request import Request
from bertscore_udf.rows.source import Source
from bertscore_udf.rows.times import Day
from bertscore_udf.rows.wanted import log_request

MAX_ROWS = 20_000
_EARLIER, _NEW = "the earlier answers", "the new answers"  # for a side that is no file


class Side(NamedTuple):
    name: str
    checked: CheckedInput


def as_rows(given: Any, references: Sequence[Any] | None) -> Any:
    """A list of answers becomes a list of dicts. Anything else stays as it is."""
    if isinstance(given, (str, os.PathLike, pd.DataFrame)) or hasattr(type(given), "sparkSession"):
        return given
    rows = list(given)
    if all(isinstance(row, dict) for row in rows):
        return rows
    if references is None or len(references) != len(rows):
        raise InputError(f"For a list of {len(rows):,} answers, pass as many references=.")
    pairs = enumerate(zip(rows, references, strict=True))
    return [
        {"id": number, "candidate": answer, "reference": reference}
        for number, (answer, reference) in pairs
    ]


def read_sides(old: Any, new: Any, config: Config) -> tuple[Side, Side]:
    """The earlier side comes first, and its language is the usual one."""
    for given in (old, new, *([] if config.reference_table is None else [config.reference_table])):
        require_small(given, MAX_ROWS)
    for given, name in ((old, _EARLIER), (new, _NEW)):
        if isinstance(given, (list, pd.DataFrame)) and not len(given):
            raise InputError(f"There are no rows in {name}. Pass at least one answer.")
    settings = config.section(InputSettings)
    earlier = read_side(old, _EARLIER, settings, None)
    current = read_side(new, _NEW, settings, earlier.checked.language)
    if earlier.name == current.name:
        earlier = earlier._replace(name=f"{earlier.name} (earlier)")
    return earlier, current


def read_side(
    given: Any,
    name: str,
    settings: InputSettings,
    usual_language: str | None,
    day: Day | None = None,
) -> Side:
    def open_golden(request: Request) -> AbstractContextManager[Source]:
        table = open_local(settings.reference_table, "the reference table", request, MAX_ROWS)
        return nullcontext(table)

    source = open_local(given, name, log_request(settings, need_candidate=True), MAX_ROWS)
    with (
        read_logs(source, open_golden, settings, day, usual_language) as logs,
        check_logs(logs, settings, day, Earlier(usual_language)) as checked,
    ):
        return Side(source.name, checked)  # local datasets stay valid after the block
