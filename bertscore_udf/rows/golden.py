"""Joins the logs to the table of trusted answers."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from bertscore_udf.config import InputSettings
from bertscore_udf.engine.batches import BOOLEAN, TEXT, Batch, batch_of_rows, rows_of, smallest_text
from bertscore_udf.engine.dataset import Dataset, FirstOf
from bertscore_udf.engine.hashing import xxhash64
from bertscore_udf.engine.local import LocalDataset
from bertscore_udf.errors import InputError
from bertscore_udf.rows.logs.keys import loose_key
from bertscore_udf.rows.records import references_of
from bertscore_udf.rows.request import PROBLEM, Request
from bertscore_udf.rows.source import Source
from bertscore_udf.rows.values import tidy_key

MATCHED = "matched"
_MAX_LOCAL_CHARACTERS = 50_000_000
_NO_ID = re.compile(r"[\s?]|[^\x00-\x7f]", re.ASCII)
_NOT_DESCRIPTIVE = {"key", "short_key", "references", "plural"}


class Totals(NamedTuple):
    keys: int
    rows_without_key: int
    sentences: int  # keys that are questions in words
    characters: int
    hash: int
    problem: str | None

    def merged(self, other: "Totals") -> "Totals":
        problem = min(filter(None, (self.problem, other.problem)), default=None)
        keys, without_key, sentences, characters, total = map(int.__add__, self[:-1], other[:-1])
        return Totals(keys, without_key, sentences, characters, total, problem)


class Golden(NamedTuple):
    rows: Dataset  # with tidy keys; a key may have several rows
    found: set[str]
    totals: Totals
    warnings: list[str]


@contextmanager
def read_golden(source: Source, request: Request, settings: InputSettings) -> Iterator[Golden]:
    """Refuses a table with a broken line."""
    if not source.columns:
        raise InputError(f"The reference table {source.name} has no rows that can be read.")
    if not {"key", "short_key"} & {*source.found_roles}:
        raise source.missing(request.columns["key"])
    rows = source.rows.select(
        PROBLEM,
        *sorted({*source.found_roles} - _NOT_DESCRIPTIVE),
        key="key" if "key" in source.found_roles else "short_key",
        references=references_of(source, settings),
    )
    with rows.with_columns(_tidy_keys).cached() as rows:
        totals = rows.grouped_by("key").summarise(_totals, Totals.merged)
        if totals.problem:
            raise InputError(
                f"The reference table has a line that cannot be read: {totals.problem}. Mend it."
            )
        if not totals.keys:
            raise InputError(f"The reference table {source.name} has no row with a key.")
        warnings = [*source.warnings]
        if totals.rows_without_key:
            warnings.append(
                f"{totals.rows_without_key:,} rows of the reference table have no key, and are "
                "not used."
            )
        yield Golden(rows, {*source.found_roles}, totals, warnings)


def join_golden(records: Dataset, golden: Golden, others: Sequence[str]) -> Dataset:
    """Joins by the exact key, or else by the only golden key that has the same `loose_key`.

    `others` are the columns that describe a row, and that only the golden table has.
    """
    types = {name: golden.rows.types[name] for name in ("key", "references", *others)}
    types[MATCHED] = BOOLEAN

    def one_row_for_each_key(batch: Batch) -> Batch:
        rows_by_key = defaultdict(list)
        for row in rows_of(batch[batch["key"].notna()]):
            rows_by_key[row["key"]].append(row)
        return batch_of_rows((_merged_row(rows, others) for rows in rows_by_key.values()), types)

    by_key = golden.rows.grouped_by("key").map(one_row_for_each_key, types)
    if golden.totals.characters <= _MAX_LOCAL_CHARACTERS:
        by_key = LocalDataset(by_key.collect(), types)  # so that it is sent to every task
    records = records.with_columns(_tidy_keys)
    if golden.totals.sentences:
        typings = by_key.select("key").with_columns(_loose_keys, loose_key=TEXT)
        sole_types = {"loose_key": TEXT, "exact_key": TEXT}
        sole = typings.grouped_by("loose_key").map(_sole_keys, sole_types)
        typed = records.with_columns(_loose_keys, loose_key=TEXT).join(sole, ["loose_key"], "left")
        records = typed.select(*records.types, key=FirstOf(["exact_key", "key"]))
    joined = records.join(by_key, ["key"], "left")
    return joined.select(*joined.types, references=FirstOf(["references"], []))


def count_asked(golden: Golden, pairs: Dataset, columns: tuple[str, str]) -> int:
    """How many of the golden keys the logs have. Refuses logs that have none."""
    asked = _distinct_keys(pairs).join(_distinct_keys(golden.rows), ["key"]).count()
    if asked:
        return asked

    def examples(rows: Dataset) -> str:
        keys = _distinct_keys(rows).first(6, ["key"])["key"].dropna().head(5)
        return ", ".join(f'"{key[:60]}"' for key in keys) or "no value"

    raise InputError(
        f'No row has a golden answer. In the input "{columns[0]}" holds {examples(pairs)}; in the '
        f'reference table "{columns[1]}" holds {examples(golden.rows)}. Check --reference-key.'
    )


def _distinct_keys(rows: Dataset) -> Dataset:
    return rows.select("key").sum_by("key")


def _tidy_keys(batch: Batch) -> dict[str, object]:
    return {"key": list(map(tidy_key, batch["key"]))}


def _loose_keys(batch: Batch) -> dict[str, object]:
    forms = {key: loose_key(key) for key in set(batch["key"])}
    return {"loose_key": [forms[key] for key in batch["key"]]}


def _sole_keys(typings: Batch) -> Batch:
    """A key that shares its loose form with another can only be matched exactly."""
    return typings.drop_duplicates("loose_key", keep=False).rename(columns={"key": "exact_key"})


def _merged_row(rows: Sequence[dict[str, Any]], others: Sequence[str]) -> dict[str, Any]:
    def in_order(cell: Sequence[str | None]) -> list[tuple[bool, str]]:
        return [(text is not None, text or "") for text in cell]

    # Sorted, since a table's rows have no order.
    cells = sorted((row["references"] for row in rows), key=in_order)
    merged = {"key": rows[0]["key"], "references": [text for cell in cells for text in cell]}
    for name in others:
        merged[name] = min((row[name] for row in rows if row[name] is not None), default=None)
    return merged | {MATCHED: True}


def _totals(batch: Batch) -> Totals:
    keys = batch["key"].dropna()
    rows = [(key, *cell) for key, cell in zip(batch["key"], batch["references"], strict=True)]
    return Totals(
        len(set(keys)),  # pandas' nunique ignores what follows a NUL character
        len(batch) - len(keys),
        sum(_NO_ID.search(key) is not None for key in keys),
        sum(len(text or "") for row in rows for text in row),
        sum(xxhash64(*row) for row in rows),
        smallest_text(batch[PROBLEM]),
    )
