"""Which of an input's records count: those of the day, and one of several with the same id."""

import heapq
from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

from bertscore_udf.config import InputSettings
from bertscore_udf.engine.batches import INTEGER, TEXT, TEXTS, Batch, rows_of
from bertscore_udf.engine.dataset import Dataset, FirstOf
from bertscore_udf.engine.hashing import to_json, xxhash64
from bertscore_udf.rows.request import PROBLEM, PROBLEM_COLUMNS
from bertscore_udf.rows.source import Source
from bertscore_udf.rows.times import Day, order_of_day_and_month, parse_time
from bertscore_udf.rows.wanted import read_signals, reference_columns

_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 400, 8 * 2**20
_NO_TIME = 2**62  # sorts after every time
_HashedRow = tuple[int, tuple[list[str | None], ...]]  # each cell is a list of texts


class Sample(NamedTuple):
    """The non-blank texts of a random sample of an input's rows."""

    answers: list[str]
    references: list[str]
    languages: list[str]


def select_records(source: Source, settings: InputSettings) -> Dataset:
    """The columns that the input has, with the answer in `candidate`."""
    rows = source.rows_near_the_day or source.rows
    roles = {*source.found_roles, *read_signals(settings), "id", *PROBLEM_COLUMNS}
    roles |= {"time", "key"}  # an input whose lines are all broken has no column
    columns: dict[str, str | FirstOf] = {
        role: role for role in rows.types if role in roles - {"whole_row", "plural"}
    }
    columns["candidate"] = "whole_row" if source.answers_are_whole_rows else "candidate"
    if settings.reference_table is None:
        columns["references"] = references_of(source, settings)

    def without_blank_ids(batch: Batch) -> dict[str, object]:
        return {"id": [row_id if (row_id or "").strip(" ") else None for row_id in batch["id"]]}

    return rows.select(**columns).with_columns(without_blank_ids)


def references_of(source: Source, settings: InputSettings) -> FirstOf:
    if source.columns and not {"references", "plural"} & {*source.found_roles}:
        raise source.missing(reference_columns(settings)["references"])
    is_plural = "references" not in source.found_roles and "plural" in source.rows.types
    return FirstOf(["plural" if is_plural else "references"], [])


def time_format_of(source: Source, settings: InputSettings) -> str:
    times = (source.rows_near_the_day or source.rows).select("time")
    return settings.time_format or order_of_day_and_month(times)


def with_times(records: Dataset, name: str, zone: str, time_format: str) -> Dataset:
    """Parses `time`. A row whose time cannot be read gets that as its problem."""

    def parsed(batch: Batch) -> dict[str, object]:
        times = [parse_time(text, zone, time_format) for text in batch["time"]]
        problems = batch[PROBLEM].tolist()
        for position, (text, row_id) in enumerate(zip(batch["time"], batch["id"], strict=True)):
            if times[position] is None and problems[position] is None:
                problems[position] = (
                    f'{place_of(name, row_id)} has the time "{(text or "")[:40]}", '
                    "which cannot be read (see --time-format)"
                )
        return {"time": times, PROBLEM: problems}

    return records.with_columns(parsed, time="timestamp")


def place_of(name: str, row_id: str | None) -> str:
    return f"{name}, row" if row_id is None else f"{name}, row {row_id}"


def of_the_day(records: Dataset, day: Day) -> Dataset:
    """Also keeps the rows whose time could not be read, as they may belong to this day."""
    start, end = day.bounds
    return records.filter(
        lambda batch: [time is None or start <= time < end for time in batch["time"]]
    )


def without_retries(records: Dataset, keep: str) -> Dataset:
    """Of the rows with one id, the `first` or the `last` in time stays."""
    sign = 1 if keep == "first" else -1

    def sort_keys(batch: Batch) -> dict[str, object]:
        # A hash of the row breaks ties between equal times, so the result is repeatable.
        contents = [xxhash64(to_json(row)) for row in rows_of(batch)]
        return {
            "_group": [
                f"id {row_id}" if row_id else str(content)
                for row_id, content in zip(batch["id"], contents, strict=True)
            ],
            "_time": [_NO_TIME if time is None else sign * time for time in batch["time"]],
            "_content": contents,
        }

    def settled(batch: Batch) -> Batch:
        is_chosen = batch["_turn"] == 1
        # A row without a time cannot be placed among its id's rows. It stays, under a derived id.
        stands_alone = batch["id"].isna() | batch["time"].isna()
        return batch.assign(id=batch["id"].where(is_chosen))[is_chosen | stands_alone]

    keyed = records.with_columns(sort_keys, _group=TEXT, _time=INTEGER, _content=INTEGER)
    return keyed.numbered("_turn", ["_group"], ["_time", "_content"]).map(settled, records.types)


def sample_texts(records: Dataset) -> Sample:
    """The sample depends on the rows alone, and not on their order."""
    roles = ("id", "key", "candidate", "references", "language")
    hashed = [role for role in roles if role in records.types]
    lists = {role for role in hashed if records.types[role] == TEXTS}

    def lowest_hashes(batch: Batch) -> list[_HashedRow]:
        columns = [
            batch[role] if role in lists else [[text] for text in batch[role]] for role in hashed
        ]
        return _first_rows((xxhash64(*chain(*row)), row) for row in zip(*columns, strict=True))

    chosen = records.select(*hashed).summarise(
        lowest_hashes, lambda one, other: _first_rows(one + other)
    )
    rows = [dict(zip(hashed, row, strict=True)) for _, row in chosen]

    def texts(role: str) -> list[str]:
        return [text for row in rows for text in row.get(role, ()) if text and text.strip()]

    return Sample(texts("candidate"), texts("references"), texts("language"))


def _first_rows(rows: Iterable[_HashedRow]) -> list[_HashedRow]:
    """The rows with the lowest hashes, up to the sample's limits on rows and characters."""
    chosen, characters = [], 0
    for row_hash, row in heapq.nsmallest(_SAMPLE_ROWS, rows, key=lambda entry: entry[0]):
        if characters >= _SAMPLE_CHARACTERS:
            break
        chosen.append((row_hash, row))
        characters += sum(len(text or "") for text in chain(*row))
    return chosen
