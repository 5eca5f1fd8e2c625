"""From records to the rows that go to Spark: only the wanted columns, as text."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from bertscore_udf.encoder.texts import well_formed
from bertscore_udf.errors import InputError
from bertscore_udf.inputs.formats.decoding import decode_lines
from bertscore_udf.inputs.formats.detection import read_records
from bertscore_udf.inputs.formats.json_text import read_json_lines
from bertscore_udf.inputs.formats.records import Record, Request, as_text, lookup
from bertscore_udf.inputs.names import REFUSED

_MOST_RAW_CHARACTERS = 10_000


@dataclass(frozen=True)
class Extraction:
    """A row is the single columns, the lists, the filter's columns, and a problem."""

    request: Request
    filtered: Sequence[str]  # columns that --where names
    raw_column: str | None  # where a malformed line's text is kept

    def rows(self, chunks: Iterable[bytes], path: str, offset: int) -> Iterator[list[Any]]:
        """Of a whole file, or of the JSON Lines that start at an offset in one."""
        name = display_name(path)
        from_folders = folder_values(path)
        try:
            if offset:
                records = read_json_lines(decode_lines(chunks, None), self.request)
            else:
                records = read_records(chunks, name, self.request)
            for record in records:
                if record.place != "header":
                    place = f"{record.place} after byte {offset}" if offset else record.place
                    yield self._row(record, from_folders, f"{name}, {place}")
        except InputError as error:
            yield [*self._row(Record("", {}), {}, "")[:-1], REFUSED + well_formed(str(error))]

    def _row(self, record: Record, from_folders: dict[str, str], place: str) -> list[Any]:
        values = from_folders | record.values if from_folders else record.values
        single = [lookup(values, name) for name in self.request.single]
        lists = [lookup(values, name) for name in self.request.lists]
        lists = [value if isinstance(value, list) else [value] for value in lists]
        problem, raw = record.problem, record.raw
        if any(isinstance(value, (dict, list)) for cells in (single, *lists) for value in cells):
            problem, raw = "it has an object or a list where a text belongs", as_text(values) or ""
        if problem:
            kept = raw[:_MOST_RAW_CHARACTERS].rstrip("\r\n")
            single = [kept if name == self.raw_column else None for name in self.request.single]
            lists = [[] for _ in lists]
        return [
            *map(_text, single),
            *([_text(item) for item in items] for items in lists),
            *(_text(lookup(values, name)) for name in self.filtered),
            problem and f"{place}: {problem}",
        ]


def display_name(path: str) -> str:
    return "/" + path.removeprefix("file:").lstrip("/") if path.startswith("file:") else path


def folder_values(path: str) -> dict[str, str]:
    """Folders named like day=2031-01-05 are columns, as Spark has it."""
    parts = (part.partition("=") for part in path.split("/")[:-1])
    return {unquote(key): unquote(value) for key, equals, value in parts if equals}


def _text(value: Any) -> str | None:
    return (text := as_text(value)) and well_formed(text)
