"""The commit protocol: rows are written under a generation, and one commit makes that the run.

A complete run that is overwritten or updated stays as it is meanwhile: its row of `runs` only notes
the replacement, whose rows lie beside its own. An update writes only its own rows. Once it is
complete they are merged into the run's generation.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from bertscore_udf.engine.dataset import Dataset
from bertscore_udf.errors import InputError, cause_of, warn
from bertscore_udf.job.late_rows import count_late_rows, require_clear_update, require_every_row
from bertscore_udf.job.run_identity import changed_settings, has_retired_grader
from bertscore_udf.spark.dataset import frame_of
from bertscore_udf.spark.file_systems import translate_errors
from bertscore_udf.store.record import COMPLETE, DELETING, FAILED, RunRecord
from bertscore_udf.store.runs import Runs
from bertscore_udf.store.schemas import PAIRS, SCORES, Table
from bertscore_udf.store.tables import Tables
from bertscore_udf.store.writer.upkeep import merge_update

log = logging.getLogger(__name__)


class RunWriter:
    """The one process that writes a run. Stages note what they learn, and `save` commits it."""

    def __init__(self, tables: Tables, record: RunRecord, stored: RunRecord | None) -> None:
        self.tables, self.runs, self.record = tables, Runs(tables), record
        self.is_new_run = stored is None
        self.replaced = stored if stored and stored.state == COMPLETE else None
        self.updated = self.replaced if record.config.update else None
        self.regrades = self.updated is not None and has_retired_grader(self.updated)
        unfinished = self.replaced.pending if self.replaced else stored
        # Then no table holds rows of this generation.
        self.is_first_try = unfinished is None or unfinished.generation != record.generation

    @property
    def whole(self) -> RunRecord:
        """The run as it will be read: an update's rows together with those that stay."""
        if self.updated is None:
            return self.record
        version = {"generation": self.updated.generation, "last_update": self.record.generation}
        return self.record.changed(**version, is_merging=True)

    @property
    def writes_first(self) -> bool:
        """Without a lock, a process that has taken the run over may have written the same part."""
        return self.is_first_try and self.tables.locks.is_effective()

    @property
    def scorer_keys(self) -> dict[str, Any]:
        """Pick the scores that the present scorer wrote. An update keeps its run's scorer."""
        record = self.record
        return {} if self.updated else {"signature": [record.signature], "idf_id": [record.idf_id]}

    def note(self, **fields: Any) -> None:
        self.record = self.record.changed(**fields)

    def save(self, **fields: Any) -> None:
        record = self.record.changed(**fields)
        row = record
        if self.replaced and record.state != COMPLETE:
            row = self.replaced.changed(replacement=record.model_dump_json())
        saved = self.runs.save(row.changed(revision=record.revision))
        self.record = record.changed(revision=saved.revision)

    def read(self, table: Table) -> DataFrame:
        return stored_frame(self.runs, table, self.record)

    def write(self, table: Table, frame: DataFrame, slow: bool = False, **part: int) -> None:
        self.runs.require_owner(self.record)
        keys: dict[str, str | int] = {"run_id": self.record.run_id, **part}
        # Whole partitions are replaced faster, which is safe only if no other generation is there.
        if self.replaced or not self.tables.locks.is_effective():
            keys["generation"] = self.record.generation
        rows = frame.withColumn("generation", F.lit(self.record.generation))
        self.tables.writer.replace(table, rows, slow, self.writes_first, **keys)

    @contextmanager
    def stage(self, name: str, what: str) -> Iterator[None]:
        log.debug("%s: started", name)
        start = time.perf_counter()
        yield
        seconds = time.perf_counter() - start
        self.note(timings={**self.record.timings, name: seconds})
        log.info("%s: %s in %.1f s", name, what, seconds)


def stored_frame(runs: Runs, table: Table, record: RunRecord) -> DataFrame:
    return frame_of(runs.rows(table, record, list(table.columns), in_spark=True))


@contextmanager
def write_run(tables: Tables, record: RunRecord, pairs: Dataset) -> Iterator[RunWriter]:
    """Starts or resumes the run. If there is nothing to do, the writer's record is complete."""
    runs = Runs(tables)
    unwritable = f"The output {tables.home} cannot be written"
    with translate_errors(unwritable):
        tables.writer.prepare()
    with tables.locks.run(record.run_id):
        stored = runs.find(record.run_id)
        if stored and stored.is_merging and stored.state == COMPLETE:
            stored = merge_update(tables, stored)
        writer = RunWriter(tables, _record_to_write(runs, stored, record, frame_of(pairs)), stored)
        if writer.record.state == COMPLETE:
            log.info('The run "%s" is complete already: nothing is scored', record.run_id)
        else:
            with translate_errors(unwritable):
                writer.save(revision=stored.revision if stored else 0)
        try:
            yield writer
        except Exception as error:
            if writer.record.state != COMPLETE:
                with suppress(Exception):  # Spark may be gone, or the run another's by now
                    writer.save(state=FAILED, error=cause_of(error))
            raise


def _record_to_write(
    runs: Runs, stored: RunRecord | None, record: RunRecord, pairs: DataFrame
) -> RunRecord:
    if stored is None or stored.state == DELETING:
        return record
    overwrite, update = record.config.overwrite, record.config.update
    if not overwrite and (changed := changed_settings(stored, record)):
        raise _exists(stored, f"other settings: {', '.join(changed)}")
    if stored.state == COMPLETE and not overwrite:
        if record.input_fingerprint == stored.input_fingerprint:
            return stored
        if update and (stored.is_sample or record.is_sample):
            raise InputError(
                f'"{stored.run_id}" is a sample, and late rows would change every weight. '
                "Pass --overwrite in place of --update."
            )
        if update and has_retired_grader(stored):
            _announce_regrading(runs, stored, pairs)
        if update and (new := {*record.config.slice_columns} - {*stored.config.slice_columns}):
            require_every_row(pairs, stored_frame(runs, SCORES, stored), min(new))
        elif update:
            require_clear_update(
                pairs, stored_frame(runs, SCORES, stored), record.config.duplicates
            )
        else:
            more = (
                f", of {record.rows - stored.rows:,} rows more" if record.rows > stored.rows else ""
            )
            raise _exists(
                stored, f"other input{more}", "--update to score late or changed rows into it, "
            )
    unfinished = stored.pending if stored.state == COMPLETE else stored
    is_same_command = unfinished and not changed_settings(unfinished, record)
    if not (unfinished and is_same_command) or (
        stored.state == COMPLETE and unfinished.config.update != update
    ):
        return record
    if record.input_fingerprint == unfinished.input_fingerprint:
        return record.changed(
            **unfinished.model_dump(include={"generation", "parts", "question_kind"})
        )
    earlier_pairs = stored_frame(runs, PAIRS, unfinished)
    if (update and stored.state == COMPLETE) or earlier_pairs.isEmpty():
        return record
    if late := count_late_rows(earlier_pairs, pairs):
        warn(
            f"Rows that came late: {late:,}. The run is finished from the {unfinished.rows:,} "
            "that it had stored. To add the others, run the command again with --update."
        )
        read_then = (
            "generation",
            "parts",
            "rows",
            "input_fingerprint",
            "counts",
            "malformed",
            "question_kind",
        )
        return record.changed(**{name: getattr(unfinished, name) for name in read_then})
    if overwrite:
        return record
    raise _exists(stored, "other input")


def _announce_regrading(runs: Runs, stored: RunRecord, pairs: DataFrame) -> None:
    lacking = stored_frame(runs, SCORES, stored).join(pairs.select("id"), "id", "left_anti")
    if not (stored.text_kept or lacking.isEmpty()):
        raise InputError(
            f'"{stored.run_id}" was graded by an earlier release, and its texts were not kept, so '
            "late rows cannot be graded like the others. Pass the whole day's rows as --input."
        )
    warn(f'"{stored.run_id}" was graded by an earlier release, so all its rows are graded again.')


def _exists(stored: RunRecord, other: str, first_choice: str = "") -> InputError:
    return InputError(
        f'The run "{stored.run_id}" exists already, with {other}. '
        f"Pass {first_choice}another --run-id, or --overwrite to replace it."
    )
