"""The `labels` table. It is only added to, so new labels lose no old ones."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from bertscore_udf.store.delta import Tables
from bertscore_udf.store.record import RunRecord, now
from bertscore_udf.store.schemas import LABELS

PEOPLE, MODEL = "people", "model"


class Batch(NamedTuple):
    time: int
    rows: DataFrame


def save_labels(tables: Tables, record: RunRecord, labels: DataFrame) -> None:
    stamps = {
        "input_fingerprint": F.lit(record.input_fingerprint),
        "created_at": F.lit(now().isoformat()).cast("timestamp"),
    }
    tables.replace(
        LABELS, labels.withColumns(stamps).coalesce(1), is_new=True, run_id=record.run_id
    )


def latest_labels(tables: Tables, records: Sequence[RunRecord]) -> dict[tuple[str, str], Batch]:
    """By run and by `made_by`. Those of rows that an overwrite has replaced do not count."""
    if (stored := tables.find(LABELS)) is None:
        return {}
    runs, time = {each.run_id: each for each in records}, F.unix_micros("created_at")
    batches = stored.where(F.col("run_id").isin(list(runs))).select(
        time.alias("time"), "run_id", "made_by", "generation", "input_fingerprint"
    )
    return {
        (run_id, made_by): Batch(at, stored.where((F.col("run_id") == run_id) & (time == at)))
        for at, run_id, made_by, generation, fingerprint in sorted(batches.distinct().collect())
        if generation in runs[run_id].editions or fingerprint == runs[run_id].input_fingerprint
    }


def judged_before(tables: Tables, hashes: Collection[str]) -> dict[str, float]:
    known = tables.read(LABELS).where(F.col("content_hash").isin(list(hashes)))
    return dict(known.dropna(subset="label").select("content_hash", "label").distinct().collect())
