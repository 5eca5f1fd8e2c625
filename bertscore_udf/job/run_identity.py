"""Which run a command means, and its record before anything is written."""

import datetime
import json
import uuid
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from math import ceil
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from bertscore_udf.config import (
    CORRECT,
    Config,
    InputSettings,
    SignalSettings,
    load_config,
    with_date,
)
from bertscore_udf.job.reading import CheckedInput, Earlier
from bertscore_udf.metric.fit import FittedScorer
from bertscore_udf.metric.languages import PER_ROW
from bertscore_udf.metric.settings import ScorerSettings
from bertscore_udf.metric.signature import differences, settings_parts
from bertscore_udf.redaction import sql_without_credentials
from bertscore_udf.signals.base import Signal
from bertscore_udf.signals.catalogue import measures_of
from bertscore_udf.store.record import COMPLETE, DELETING, RUNNING, RunRecord, now
from bertscore_udf.store.runs import Runs
from bertscore_udf.store.schemas import SCORES
from bertscore_udf.version import __version__

_LIBRARIES = ("torch", "transformers", "tokenizers", "pandas", "pyarrow", "delta-spark")
# Beside the scorer and the input, these decide what a run's tables hold.
_LASTING = (
    *("series", "slice", "keep_text", "idf_from", "baseline", "like", "threshold"),
    *("grader", "tolerance", "references"),
    *("lexical", "fact_checks", "required_terms", "banned_terms"),
    *("claims", "claims_model", "signal", "lower_is_better", "sample", "question_column"),
)


class RunIdentity(NamedTuple):
    run_id: str
    series: str
    date: datetime.date
    started_at: datetime.datetime
    to_update: RunRecord | None  # the complete run that --update adds to


def identify(runs: Runs, config: Config) -> RunIdentity:
    """A run keeps its date, and its place in the series, when it is resumed or replaced."""
    run_id = config.run_id or f"{config.series}-{config.day}"
    if (stored := runs.find(run_id)) is None or stored.state == DELETING:
        return RunIdentity(run_id, config.series, config.day, now(), None)
    to_update = stored if config.update and stored.state == COMPLETE else None
    return RunIdentity(
        run_id, config.series, config.date or stored.date, stored.started_at, to_update
    )


def earlier_nights(runs: Runs, identity: RunIdentity, copied: FittedScorer | None) -> Earlier:
    others = [run for run in runs.series(identity.series) if run.run_id != identity.run_id]
    before = [run for run in others if run.date <= identity.date]
    last = copied.settings if copied else before[-1].scorer_settings if before else None

    def rows_without_time() -> DataFrame | None:
        if not (nights := [run for run in others if run.malformed and run.date != identity.date]):
            return None
        rows = runs.rows(SCORES, *nights).where(F.col("time").isNull())
        return rows.select("id", "row_hash")

    return Earlier((last.language or PER_ROW) if last else None, rows_without_time)


def with_settings_of(run: RunRecord, config: Config) -> tuple[Config, list[str]]:
    """An update needs only its input: whatever else is not given is as the run had it.

    Its slices add to the run's. Those that need no column to be read are returned apart.
    """
    keys = {*_LASTING, *InputSettings.model_fields, "gate", "max_unscored", "judge_url"} - {
        "input",
        "query",
        "where",
    }
    stored = {key: value for key, value in run.config.given().items() if key in keys}
    new = {
        ",".join(each): run.can_slice_by(each)
        for each in config.dimensions
        if each not in run.dimensions
    }
    given = {key: getattr(config, key) for key in config.model_fields_set - {"slice"}}
    given |= {"slice": [*run.config.slice, *(k for k, has in new.items() if not has)] or None}
    return load_config(stored, given), [each for each, has_columns in new.items() if has_columns]


def changed_settings(earlier: RunRecord, record: RunRecord) -> list[str]:
    ours, theirs = (settings_parts(each.scorer_settings) for each in (record, earlier))
    before, config = earlier.config, record.config
    keys = ("dimensions" if key == "slice" else key for key in _LASTING)
    changed = [
        *differences(ours, theirs),
        *(key for key in keys if getattr(config, key) != getattr(before, key)),
    ]
    if config.update and set(before.dimensions) <= set(config.dimensions):
        changed = [each for each in changed if each != "dimensions"]
    # Under the same settings, a function's code or a claims model's files may differ.
    own = {each.name for each in config.own_signals} | {"support", CORRECT}
    signatures = {each.name: each.signature for each in earlier.signals if each.name in own}
    changed += [
        f"the signal {each.name}"
        for each in record.signals
        if signatures.get(each.name, each.signature) != each.signature
    ]
    return changed if record.date == earlier.date else [*changed, "date"]


def new_record(
    identity: RunIdentity,
    config: Config,
    settings: ScorerSettings,
    signals: Sequence[Signal],
    checked: CheckedInput,
    part_rows: int,
) -> RunRecord:
    """Takes all settings, because it records them."""
    date, rows = identity.date, checked.profile.rows
    versions = {"bertscore-udf": __version__, "spark": checked.pairs.sparkSession.version}
    for name in _LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    record = RunRecord(
        run_id=identity.run_id,
        state=RUNNING,
        series=config.series,
        date=date,
        started_at=identity.started_at,
        generation=uuid.uuid4().hex[:16],
        input=sql_without_credentials(with_date(config.source_name, date)),
        input_fingerprint=checked.profile.fingerprint,
        settings=json.dumps({key: _to_record(key, v) for key, v in config.given().items()}),
        recipe=json.dumps(settings.to_dict()),
        signals=measures_of(config.section(SignalSettings), signals),
        rows=rows,
        question_kind=(identity.to_update or checked).question_kind,
        golden_fingerprint=checked.golden_fingerprint,
        parts=ceil((rows - checked.counts.get("not_sampled", 0)) / part_rows),
        malformed=checked.malformed,
        counts=checked.counts,
        warnings=checked.warnings,
        text_kept=True,
        added_slices=identity.to_update.added_slices if identity.to_update else [],
        versions=versions,
        timings={"read": checked.seconds},
    )
    for name in config.gate.watch if config.gate else ():
        record.measure(name)  # refuses an unknown name before the scoring, not after
    return record


def _to_record(key: str, value: object) -> object:
    """Paths hold no credentials, as those are refused. SQL may."""
    return sql_without_credentials(str(value)) if key in ("query", "where") and value else value
