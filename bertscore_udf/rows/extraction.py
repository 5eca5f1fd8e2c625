"""From a file's records to the rows that go to Spark: only the wanted columns, as text."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from bertscore_udf.encoder.texts import well_formed
from bertscore_udf.errors import InputError
from bertscore_udf.rows.conditions import column_names, merged, type_of
from bertscore_udf.rows.file_summaries import MOST_COLUMNS, FileSummary
from bertscore_udf.rows.files.detection import Layout, open_records
from bertscore_udf.rows.files.records import EPOCH, HEADER, NO_ROW, Record, folder_values
from bertscore_udf.rows.logs.pair import safe_to_keep
from bertscore_udf.rows.names import fold
from bertscore_udf.rows.paths import (
    ABSENT,
    Cell,
    as_answer,
    as_json,
    as_text,
    decoded,
    follow,
    is_nested,
    lookup,
    outline,
)
from bertscore_udf.rows.request import PROBLEM_COLUMNS, Request, Wanted

SUMMARY = "summary"
_ROWS_FOR_NAMES = 100
_NAMED_DEPTH = 3


@dataclass(frozen=True)
class Extraction:
    request: Request
    layout: Layout | None = None  # known beforehand for a file that is read in splits

    @cached_property
    def where_columns(self) -> dict[str, str]:
        names = column_names(self.request.sql)
        return {f"where_{index}": name for index, name in enumerate(names)}

    @cached_property
    def schema(self) -> dict[str, str]:
        types = {role: wanted.type for role, wanted in self.request.columns.items()}
        return types | dict.fromkeys([*self.where_columns, *PROBLEM_COLUMNS, SUMMARY], "string")

    @cached_property
    def _empty_values(self) -> list[Any]:
        columns = self.request.columns.values()
        return [[None] if wanted.kind == "texts" else None for wanted in columns]

    @cached_property
    def _possible_columns(self) -> Callable[[tuple[Any, ...]], list[tuple[int, str, Wanted]]]:
        """Maps a row's keys to the columns that it can have, to skip the many absent ones."""

        def columns(keys: tuple[Any, ...]) -> list[tuple[int, str, Wanted]]:
            first_steps = {fold(str(key).partition(".")[0]) for key in keys} | {""}
            return [
                (index, role, wanted)
                for index, (role, wanted) in enumerate(self.request.columns.items())
                if wanted.instead_of or fold(wanted.path.partition(".")[0]) in first_steps
            ]

        return lru_cache(maxsize=256)(columns)

    def rows(self, chunks: Iterable[bytes], file: str, offset: int) -> Iterator[list[Any]]:
        """The rows of a file or a split, followed by one row that holds only its summary."""
        summary, folders = FileSummary(file), folder_values(file)
        try:
            encoding, records = open_records(chunks, file, self.request, self.layout, offset == 0)
            if not (self.request.encoding or encoding.startswith("utf")):
                summary.guessed_encoding = encoding
            for record in records:
                if record.place == HEADER:
                    summary.has_header = True
                    self._values(folders | record.values, folders, summary)
                    continue
                if record.place == NO_ROW:
                    summary.other_spans += 1
                    continue
                summary.rows += 1
                place = f"{record.place} after byte {offset}" if offset else record.place
                yield self._row(record, folders, summary, f"{file}, {place}")
        except InputError as error:
            summary.refusal = well_formed(str(error))
        yield [*[None] * (len(self.schema) - 1), json.dumps(vars(summary))]

    def _row(
        self, record: Record, folders: dict[str, Any], summary: FileSummary, place: str
    ) -> list[Any]:
        problem, raw = record.problem, record.raw
        if problem is None:
            try:
                values = self._values(folders | record.values, folders, summary)
                if values:
                    if record.epoch and "id" in self.request.columns:
                        id_index = list(self.request.columns).index("id")
                        values[id_index] = f"{values[id_index]}{EPOCH}{record.epoch}"
                    return [*values, None, None, None, None]
                problem = "it has an object or a list where a text belongs"
                raw = raw or as_json(record.values)
            except RecursionError:
                problem = "it is nested too deeply"
        blank = [None] * (len(self.schema) - 4)
        shown = well_formed(safe_to_keep(raw).rstrip("\r\n"))
        return [*blank, f"{place}: {problem}", summary.file, shown, None]

    def _values(
        self, row: dict[str, Any], folders: dict[str, Any], summary: FileSummary
    ) -> list[Any] | None:
        """The row's values, or None if one is of the wrong kind. Updates the summary."""
        if summary.rows <= _ROWS_FOR_NAMES or not summary.columns:
            names = dict.fromkeys(summary.columns + _column_names(row))
            summary.columns = list(names)[:MOST_COLUMNS]
            if summary.rows and not summary.sample:
                summary.sample = well_formed(outline(row)[:2_000])
        values = self._empty_values.copy()
        for index, role, wanted in self._possible_columns(tuple(row)):
            if wanted.instead_of and lookup(row, wanted.instead_of) is not ABSENT:
                continue
            value = lookup(row, wanted.path)
            if value is not ABSENT:
                values[index] = _value(value, role, wanted, summary)
        for name in self.where_columns.values():
            value = follow(row, [name])
            if value is not ABSENT:
                is_untyped = isinstance(value, str) and (
                    summary.has_header or value is folders.get(name)
                )
                summary.types[name] = merged(summary.types.get(name), type_of(value, is_untyped))
            values.append(as_text(value))
        return None if ABSENT in values else values


def _value(value: Any, role: str, wanted: Wanted, summary: FileSummary) -> Any:
    if role not in summary.found_roles:
        summary.found_roles.append(role)
    if isinstance(value, Cell) and role in ("candidate", "references", "plural"):
        value = value.shown
    if wanted.kind == "answer":
        return as_answer(value)
    if wanted.kind == "json":
        is_repr = isinstance(value, str) and value.startswith(("{'", "[{'"))
        return as_text(decoded(value) if is_repr else value)
    items = value if wanted.kind == "texts" and isinstance(value, list) else [value]
    for item in filter(is_nested, items):
        summary.nested[role] = next(iter(item), "FIELD") if isinstance(item, dict) else "0"
        return ABSENT
    if value is not None and role not in summary.as_text:
        summary.as_text.append(role)
    return [as_text(item) for item in items] if wanted.kind == "texts" else as_text(value)


def _column_names(values: dict[str, Any], prefix: str = "", depth: int = 1) -> list[str]:
    """The names to list in a message. A nested field is written as `response.text`."""
    names: list[str] = []
    for key, value in values.items():
        if isinstance(value, dict) and value and depth < _NAMED_DEPTH:
            names += _column_names(value, f"{prefix}{key}.", depth + 1)
        elif key:
            names.append(prefix + key)
    return names
