"""The `runs` table: each run's state and settings."""

import datetime
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import reduce
from operator import or_
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from bertscore_udf.errors import Conflict, InputError, listing, warn
from bertscore_udf.metric.columns import MATCHES
from bertscore_udf.spark.caching import SMALL_ROWS, cached
from bertscore_udf.store.delta import Tables
from bertscore_udf.store.expressions import Key
from bertscore_udf.store.locks import RunIsBusy
from bertscore_udf.store.migrations import migrate, rows_of_known_format, upgraded
from bertscore_udf.store.record import COMPLETE, DELETING, RUNNING, RunRecord
from bertscore_udf.store.schemas import LABELS, PAIRS, RUNS, SCORES, SLICES, Table


class Runs:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._held: dict[str, tuple[DataFrame | None, set[tuple[str, str]]]] = {}

    def all(self) -> list[RunRecord]:
        """Oldest first. Refuses an output that a newer release has written to."""
        records = map(_record, self._rows(F.lit(True)))
        return sorted(records, key=lambda record: (record.date, record.started_at, record.run_id))

    def require_known_format(self) -> None:
        self._rows(F.lit(False))

    def prepare_to_write(self) -> None:
        self.require_known_format()
        self._tables.prepare()
        migrate(self._tables)

    def find(self, run_id: str) -> RunRecord | None:
        rows = self._rows(F.col("run_id") == run_id)
        return next((_record(row) for row in rows if row["run_id"] == run_id), None)

    def _rows(self, needed: Column) -> list[dict[str, Any]]:
        return rows_of_known_format(self._tables, RUNS, needed)

    def get(self, run_id: str) -> RunRecord:
        if (record := self.find(run_id)) is None:
            known = listing([each.run_id for each in reversed(self.all())], 10) or "none"
            raise InputError(f'There is no run "{run_id}" in {self._tables.home}. It has: {known}.')
        return record

    def complete(self, run_id: str) -> RunRecord:
        if (record := self.get(run_id)).state != COMPLETE:
            raise InputError(
                f'The run "{run_id}" is not complete: its state is {record.state}. '
                "Run its command again to finish it."
            )
        return record

    def series(self, name: str) -> list[RunRecord]:
        return [run for run in self.all() if (run.series, run.state) == (name, COMPLETE)]

    def before(
        self, series: str, date: datetime.date, started_at: datetime.datetime
    ) -> list[RunRecord]:
        """By date, so that a backfill takes its place among the nights."""
        return [
            run for run in self.series(series) if (run.date, run.started_at) < (date, started_at)
        ]

    def rows(self, table: Table, *records: RunRecord) -> DataFrame:
        frame, held = self._held.get(table.name, (None, set()))
        if frame is None or not {(record.run_id, record.edition) for record in records} <= held:
            frame = self._tables.read(table).drop(MATCHES)
        rows = _own_rows(frame, table, records)
        is_small = table is not PAIRS and sum(each.stored_rows for each in records) <= SMALL_ROWS
        return rows.coalesce(1) if is_small else rows  # one partition needs no shuffle

    def with_matches(self, table: Table, record: RunRecord) -> DataFrame:
        return _own_rows(self._tables.read(table), table, [record])

    @contextmanager
    def holding(self, table: Table, records: Sequence[RunRecord]) -> Iterator[None]:
        """Within the block, these runs' rows are read from Delta once."""
        with cached(self.rows(table, *records)) as frame:
            self._held[table.name] = frame, {(each.run_id, each.edition) for each in records}
            try:
                yield
            finally:
                del self._held[table.name]

    def merge_update(self, record: RunRecord) -> RunRecord:
        """Moves an update's rows into the run's generation, where SQL finds them. Safe to repeat.

        Only the parts that hold its ids are written again.
        """
        for table in (PAIRS, SCORES, SLICES):
            stored = self._tables.read(table, run_id=record.run_id)
            rows, keys = _own_rows(stored, table, [record]), dict[str, Key](run_id=record.run_id)
            if table is not SLICES:
                late = stored.where(F.col("generation") == record.edition).select("id")
                found = stored.join(late, "id", "left_semi").select("part").distinct().collect()
                if not (parts := sorted(row[0] for row in found)):
                    continue
                rows, keys = rows.where(F.col("part").isin(parts)), keys | {"part": parts}
            self.require_owner(record)
            with self._tables.erasing(table):
                rows = rows.withColumn("generation", F.lit(record.generation))
                self._tables.replace(table, rows, False, False, **keys)
        return self.save(record.changed(is_merging=False))

    def save(self, record: RunRecord) -> RunRecord:
        """Only if its row is still as it was read."""
        row = record.model_dump(mode="json")
        revision = self._tables.replace_rows(RUNS, [row], record.revision, run_id=record.run_id)
        return record.changed(revision=revision)

    def require_owner(self, record: RunRecord) -> None:
        """Where there are no locks, the process that took the run up last is its one writer."""
        if self._tables.locks.is_effective():
            return
        if (current := self.find(record.run_id)) is None or current.revision != record.revision:
            raise Conflict(
                f'Another process has taken over the run "{record.run_id}", so this one stops. '
                "To keep both, give each its own --run-id."
            )

    def delete(self, run_id: str) -> None:
        """Its verdict stays, as the series' memory."""
        self.prepare_to_write()
        with self._tables.locks.run(run_id):
            self.save(self.get(run_id).changed(state=DELETING))
            for table in (LABELS, SLICES, SCORES, PAIRS, RUNS):
                self._tables.delete(table, run_id)

    def delete_other_generations(self, record: RunRecord) -> None:
        for table in (SLICES, SCORES, PAIRS):
            self._tables.delete(table, record.run_id, but_generation=record.generation)

    def prune(self, before: datetime.date) -> list[str]:
        """Deletes the texts of old runs, and of stopped runs that were not to keep them."""
        if not (records := self.all()):
            return []
        self._tables.prepare()
        pruned = []
        for record in records:
            may_be_live = record.state == RUNNING and not self._tables.locks.is_effective()
            is_due = record.date < before or not (record.config.keep_text or may_be_live)
            if is_due and self._has_texts(record):
                with suppress(RunIsBusy), self._tables.locks.run(record.run_id):
                    self._tables.free_space(PAIRS, record.run_id)
                    migrate(self._tables)
                    self.delete_texts(self.get(record.run_id))
                    pruned.append(record.run_id)
        return pruned

    def delete_texts(self, record: RunRecord) -> RunRecord:
        """The pairs, and the scores' checks and reasons. Call it with the run's lock."""
        self._tables.delete(PAIRS, record.run_id)  # first, as that makes room
        self._tables.erase_unused_files(PAIRS)
        scores = self._tables.read(SCORES, run_id=record.run_id)
        if not scores.where((F.size("checks") > 0) | F.col("reason").isNotNull()).isEmpty():
            cleared = scores.withColumns({"checks": F.create_map(), "reason": F.lit(None)})
            self._tables.replace(SCORES, cleared, run_id=record.run_id)
        self._tables.erase_unused_files(SCORES)
        if record.text_kept and not self._tables.locks.is_effective():
            warn(
                f'The texts of "{record.run_id}" have left the tables, but time travel reads them '
                "until VACUUM removes the old files of pairs and scores: see docs/operations.md."
            )
        if record.text_kept:
            return self.save(record.changed(text_kept=False))
        return record

    def _has_texts(self, record: RunRecord) -> bool:
        """Format 1 set `text_kept` from the start, and a stopped overwrite has texts of its own."""
        if record.text_kept or (
            record.state == COMPLETE and not record.pending and record.format_version > 1
        ):
            return record.text_kept
        return not self._tables.read(PAIRS, run_id=record.run_id).isEmpty()


def _record(row: dict[str, Any]) -> RunRecord:
    return upgraded(RunRecord.model_validate(row))


def _own_rows(frame: DataFrame, table: Table, records: Sequence[RunRecord]) -> DataFrame:
    """Each run's own generation. An overwrite or a displaced writer may have left others."""
    rows = frame.where(_belongs_to(records))
    if updates := [each.changed(generation=each.edition) for each in records if each.is_merging]:
        late, same = frame.where(_belongs_to(updates)), ["run_id", *["id"] * (table is not SLICES)]
        rows = rows.join(late.select(same), same, "left_anti").select(frame.columns).union(late)
    return rows


def _belongs_to(records: Sequence[RunRecord]) -> Column:
    conditions = []
    for record in records:
        generation = F.col("generation") == record.generation
        if record.format_version == 1:  # whose slices name none
            generation |= F.col("generation").isNull()
        conditions.append((F.col("run_id") == record.run_id) & generation)
    return reduce(or_, conditions)
