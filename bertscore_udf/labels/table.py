"""The `labels` table. It is only added to, so new labels lose no old ones."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from bertscore_udf.engine.batches import Batch
from bertscore_udf.store.record import RunRecord, now
from bertscore_udf.store.schemas import LABELS
from bertscore_udf.store.tables import Tables

PEOPLE, MODEL = "people", "model"


def save_labels(tables: Tables, record: RunRecord, labels: Sequence[Mapping[str, Any]]) -> None:
    stamps = {
        "run_id": record.run_id,
        "input_fingerprint": record.input_fingerprint,
        "created_at": now().isoformat(),
    }
    tables.writer.prepare()
    tables.writer.append(LABELS, [{**label, **stamps} for label in labels])


def latest_labels(tables: Tables, record: RunRecord) -> dict[str, Batch]:
    """The last set of each `made_by`. Those of rows that an overwrite replaced do not count."""
    stored = tables.dataset(LABELS, list(LABELS.columns), {"run_id": [record.run_id]}).collect()
    is_of_these_rows = stored["generation"].isin(record.version_history) | (
        stored["input_fingerprint"] == record.input_fingerprint
    )
    label_sets = stored[is_of_these_rows].groupby(["created_at", "made_by"])
    return {made_by: rows for (_, made_by), rows in label_sets}


def judged_before(tables: Tables, hashes: Collection[str]) -> dict[str, float]:
    stored = tables.dataset(LABELS, ["content_hash", "label"], {"content_hash": hashes})
    return dict(stored.collect().dropna().itertuples(index=False))
