"""The `runs` table: each run's state and settings."""

import datetime

from pyspark.sql import Column
from pyspark.sql import functions as F

from bertscore_udf.errors import InputError, RunError, listing
from bertscore_udf.record import COMPLETE, DELETING, FORMAT_VERSION, RunRecord
from bertscore_udf.tables.delta import Tables
from bertscore_udf.tables.migrations import migrate, upgraded
from bertscore_udf.tables.schemas import PAIRS, RUNS, SCORES, SLICES


class Runs:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables

    def all(self, condition: Column | None = None) -> list[RunRecord]:
        """Oldest first. Refuses an output that a newer release has written to."""
        if (frame := self._tables.find(RUNS)) is None:
            return []
        if condition is not None:
            frame = frame.where(condition | (F.col("format_version") > FORMAT_VERSION))
        rows = frame.select("format_version", F.to_json(F.struct("*"))).collect()
        if (newest := max((row[0] for row in rows), default=0)) > FORMAT_VERSION:
            raise InputError(
                f"{self._tables.home} has format version {newest}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade bertscore-udf."
            )
        records = [upgraded(RunRecord.model_validate_json(row[1])) for row in rows]
        return sorted(records, key=lambda record: (record.date, record.started_at, record.run_id))

    def prepare_to_write(self) -> None:
        self.all(F.lit(False))  # refuses a newer format before anything is touched
        self._tables.prepare()
        migrate(self._tables)

    def find(self, run_id: str) -> RunRecord | None:
        return next(iter(self.all(F.col("run_id") == run_id)), None)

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
        return self.all((F.col("series") == name) & (F.col("state") == COMPLETE))

    def earlier(self, record: RunRecord) -> list[RunRecord]:
        """The complete runs of its series that come before it by date."""
        others = (run for run in self.series(record.series) if run.run_id != record.run_id)
        return [
            run for run in others if (run.date, run.started_at) < (record.date, record.started_at)
        ]

    def save(self, record: RunRecord) -> None:
        frame = self._tables.frame(RUNS, [record.model_dump(mode="json")])
        self._tables.replace(RUNS, frame, run_id=record.run_id)

    def require_owner(self, record: RunRecord) -> None:
        """Where there are no locks, the process that took the run up last is its one writer."""
        if self._tables.locks.keep_others_out:
            return
        if (current := self.find(record.run_id)) is None or current.owner != record.owner:
            raise RunError(
                f'Another process has taken over the run "{record.run_id}", so this one stops. '
                "To keep both, give each its own --run-id."
            )

    def delete(self, run_id: str) -> None:
        self.get(run_id)
        self.prepare_to_write()
        with self._tables.locks.run(run_id):
            self.save(self.get(run_id).changed(state=DELETING, owner=DELETING))
            for table in (SLICES, SCORES, PAIRS, RUNS):
                self._tables.delete(table, run_id=run_id)

    def prune(self, before: datetime.date) -> list[str]:
        old = [
            r.run_id for r in self.all() if r.state == COMPLETE and r.text_kept and r.date < before
        ]
        for run_id in old:
            self.prepare_to_write()
            with self._tables.locks.run(run_id):
                self.delete_texts(self.complete(run_id))
        return old

    def delete_texts(self, record: RunRecord) -> None:
        """The pairs, and the fragments that the fact checks kept. Call it with the run's lock."""
        scores = self._tables.read(SCORES, run_id=record.run_id)
        if record.text_kept and scores.where(F.size("checks") > 0).limit(1).count():
            with self._tables.erasing(SCORES, run_id=record.run_id):
                cleared = scores.withColumn("checks", F.create_map())
                self._tables.replace(SCORES, cleared, run_id=record.run_id)
        self._tables.delete(PAIRS, run_id=record.run_id)
        if record.text_kept:
            self.save(record.changed(text_kept=False))
