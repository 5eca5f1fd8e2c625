"""The commit protocol: starts, resumes or overwrites a run, or finds it complete."""

import json
import logging
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import PackageNotFoundError, version
from math import ceil
from typing import Any

from pyspark.sql import DataFrame

from bertscore_udf.config import Config, with_date
from bertscore_udf.errors import InputError, cause_of
from bertscore_udf.metric.settings import ScorerSettings
from bertscore_udf.metric.signature import differences, settings_parts
from bertscore_udf.record import COMPLETE, DELETING, FAILED, RUNNING, RunRecord, now
from bertscore_udf.signals.base import Signal
from bertscore_udf.stages.reading import CheckedInput
from bertscore_udf.tables.delta import Tables
from bertscore_udf.tables.runs import Runs
from bertscore_udf.tables.schemas import Table
from bertscore_udf.version import __version__

log = logging.getLogger(__name__)

_LIBRARIES = ("torch", "transformers", "tokenizers", "pandas", "pyarrow", "delta-spark")
# Beside the scorer and the input, these decide what a run's tables hold.
_LASTING = (
    *("series", "dimensions", "keep_text", "idf_from", "baseline", "like", "threshold"),
    *("lexical", "fact_checks", "required_terms", "banned_terms"),
)


class RunWriter:
    """The one process that writes a run. Stages note what they learn, and `save` commits it."""

    def __init__(self, tables: Tables, record: RunRecord, replaces: bool) -> None:
        self.tables, self.runs, self.record = tables, Runs(tables), record
        self.replaces = replaces  # an earlier attempt may have left rows

    def note(self, **fields: Any) -> None:
        self.record = self.record.changed(**fields)

    def save(self, **fields: Any) -> None:
        self.runs.require_owner(self.record)
        self.note(**fields)
        self.runs.save(self.record)

    def read(self, table: Table) -> DataFrame:
        return self.tables.read(table, run_id=self.record.run_id, generation=self.record.generation)

    def write(self, table: Table, frame: DataFrame, slow: bool = False, **keys: int) -> None:
        self.runs.require_owner(self.record)
        self.tables.replace(table, frame, slow, run_id=self.record.run_id, **keys)

    @contextmanager
    def stage(self, name: str, what: str) -> Iterator[None]:
        log.debug("%s: started", name)
        start = time.perf_counter()
        yield
        seconds = time.perf_counter() - start
        self.note(timings={**self.record.timings, name: seconds})
        log.info("%s: %s in %.1f s", name, what, seconds)


@contextmanager
def write_run(tables: Tables, record: RunRecord, overwrite: bool) -> Iterator[RunWriter]:
    run_id, runs = record.run_id, Runs(tables)
    runs.prepare_to_write()
    with tables.locks.run(run_id):
        earlier = runs.find(run_id)
        if earlier and earlier.state != DELETING and not overwrite:
            _require_same(earlier, record)
            if earlier.state == COMPLETE:
                log.info('The run "%s" is complete already: nothing is scored', run_id)
                yield RunWriter(tables, earlier, replaces=False)
                return
            kept = ("generation", "date", "started_at", "parts")
            record = record.changed(**{name: getattr(earlier, name) for name in kept})
        # First of all: an overwritten run must leave `complete` before any row is replaced.
        runs.save(record)
        writer = RunWriter(tables, record, replaces=earlier is not None)
        try:
            yield writer
        except Exception as error:
            if writer.record.state != COMPLETE:
                with suppress(Exception):  # Spark may be gone, or the run another's by now
                    writer.save(state=FAILED, error=cause_of(error))
            raise


def _require_same(earlier: RunRecord, record: RunRecord) -> None:
    before, config = earlier.config, record.config
    changed = differences(
        settings_parts(record.scorer_settings), settings_parts(earlier.scorer_settings)
    )
    changed += [key for key in _LASTING if getattr(config, key) != getattr(before, key)]
    if config.date not in (None, earlier.date):
        changed.append("date")
    if changed or record.input_fingerprint != earlier.input_fingerprint:
        other = f"other settings: {', '.join(changed)}" if changed else "other input"
        raise InputError(
            f'The run "{earlier.run_id}" exists already, with {other}. '
            "Pass another --run-id, or --overwrite to replace it."
        )


def new_record(
    config: Config, settings: ScorerSettings, signals: Sequence[Signal], checked: CheckedInput
) -> RunRecord:
    """Takes all settings, because it records them."""
    date, rows = config.day, checked.profile.rows
    versions = {"bertscore-udf": __version__, "spark": checked.pairs.sparkSession.version}
    for name in _LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return RunRecord(
        run_id=config.run_id or f"{config.series}-{date}",
        state=RUNNING,
        series=config.series,
        date=date,
        started_at=now(),
        generation=uuid.uuid4().hex[:16],
        owner=uuid.uuid4().hex[:16],
        input=with_date(config.source_name, date),
        input_fingerprint=checked.profile.fingerprint,
        settings=json.dumps(config.given()),
        recipe=json.dumps(settings.to_dict()),
        signals=[measure for signal in signals for measure in signal.measures],
        rows=rows,
        parts=ceil(rows / config.part_rows),
        malformed=checked.malformed,
        counts=checked.counts,
        warnings=checked.warnings,
        text_kept=config.keep_text,
        versions=versions,
        timings={"read": checked.seconds},
    )
