"""What is fitted once and used again: IDF tables, baselines, thresholds and fits."""

import hashlib
import json
from collections.abc import Sequence

import pandas as pd
from pyspark.sql import Row
from pyspark.sql import functions as F

from bertscore_udf.config import CORRECT
from bertscore_udf.encoder.tokens import Tokenizer
from bertscore_udf.errors import InputError
from bertscore_udf.grader.team_fit import TeamFit, without_fit
from bertscore_udf.metric.baseline import Baseline
from bertscore_udf.metric.idf import Frequencies, Idf
from bertscore_udf.metric.settings import ScorerSettings
from bertscore_udf.store.delta import Tables
from bertscore_udf.store.record import RunRecord, Threshold, now
from bertscore_udf.store.schemas import BASELINES, FITS, IDF, THRESHOLDS


def save_idf(tables: Tables, idf: Idf, settings: ScorerSettings) -> None:
    rows = [
        pd.DataFrame({"token_id": own.token_ids, "document_count": own.counts}).assign(
            language=language, documents=own.documents
        )
        for language, own in idf.languages.items()
    ]
    if rows:
        frame = tables.spark.createDataFrame(pd.concat(rows)).coalesce(1)
        tables.replace(
            IDF, frame.withColumn("vocabulary", F.lit(_vocabulary(settings))), idf_id=idf.id
        )


def load_idf(tables: Tables, idf_id: str, settings: ScorerSettings) -> Idf:
    columns = ["language", "token_id", "document_count", "documents", "vocabulary"]
    rows = pd.DataFrame(tables.read(IDF, idf_id=idf_id).select(*columns).collect(), columns=columns)
    if rows.empty:
        raise InputError(
            f"There is no IDF table {idf_id} in {tables.home}. `bertscore idf` makes one."
        )
    if rows["vocabulary"].iloc[0] != _vocabulary(settings):
        raise InputError(
            f"The IDF table {idf_id} was counted with another tokenizer than that of "
            f"{settings.checkpoint.name}. Run `bertscore idf` with this --model."
        )
    return Idf(
        {
            str(language): Frequencies(
                int(own["documents"].iloc[0]),
                own["token_id"].to_numpy(),
                own["document_count"].to_numpy(),
            )
            for language, own in rows.sort_values("token_id").groupby("language")
        }
    )


def _vocabulary(settings: ScorerSettings) -> str:
    return Tokenizer(settings.checkpoint, settings.long_text).fingerprint


def save_baseline(
    tables: Tables,
    baseline: Baseline,
    settings: ScorerSettings,
    language: str,
    generation: str | None,
) -> str:
    checkpoint = settings.checkpoint
    key = (checkpoint.revision, settings.layer, language, baseline.values, generation)
    baseline_id = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
    row = {
        **vars(baseline),
        "model": checkpoint.name,
        "revision": checkpoint.revision,
        "layer": settings.layer,
        "language": language,
        "provisional": baseline.provisional,
        "generation": generation,
        "created_at": now().isoformat(),
    }
    tables.replace(BASELINES, tables.frame(BASELINES, [row]), baseline_id=baseline_id)
    return baseline_id


def reusable_baselines(
    tables: Tables, settings: ScorerSettings, generation: str
) -> dict[str, Baseline]:
    """Each language's oldest, so that it never changes. A provisional one is not reused."""
    stored = tables.read(BASELINES, revision=settings.checkpoint.revision, layer=settings.layer)
    rows = stored.where(~F.col("provisional") | (F.col("generation") == generation)).collect()
    rows.sort(key=lambda row: (row["generation"] == generation, -row["created_at"].timestamp()))
    return {row["language"]: _baseline(row) for row in rows}


def load_baselines(
    tables: Tables, ids: Sequence[str], settings: ScorerSettings
) -> dict[str, Baseline]:
    found = {}
    for baseline_id in ids:
        if not (rows := tables.read(BASELINES, baseline_id=baseline_id).collect()):
            raise InputError(
                f"The baseline {baseline_id} is no file, and is not stored in {tables.home}. "
                "`bertscore baseline` measures one."
            )
        row = rows[0]
        if (row["revision"], row["layer"]) != (settings.checkpoint.revision, settings.layer):
            raise InputError(
                f"The baseline {baseline_id} was made for {row['model']} (revision "
                f"{row['revision'][:10]}, layer {row['layer']}), not for "
                f"{settings.checkpoint.name} (layer {settings.layer}). "
                "Run `bertscore baseline` with this --model."
            )
        found[row["language"]] = _baseline(row)
    return found


def _baseline(row: Row) -> Baseline:
    return Baseline(row["precision"], row["recall"], row["f1"], "measured", row["pairs"])


def save_threshold(tables: Tables, threshold: Threshold) -> None:
    frame = tables.frame(THRESHOLDS, [threshold.model_dump(mode="json")])
    tables.replace(THRESHOLDS, frame, threshold_id=threshold.threshold_id)


def load_threshold(tables: Tables, threshold_id: str) -> Threshold:
    for threshold in load_thresholds(tables):
        if threshold.threshold_id == threshold_id:
            return threshold
    raise InputError(
        f"There is no threshold {threshold_id} in {tables.home}. Run `bertscore calibrate`."
    )


def load_thresholds(tables: Tables) -> list[Threshold]:
    """The latest first."""
    found = map(Threshold.model_validate_json, tables.rows_as_json(THRESHOLDS))
    return sorted(found, key=lambda each: each.created_at, reverse=True)


def save_fit(tables: Tables, fit: TeamFit, run: RunRecord) -> None:
    row = {
        "fit_id": fit.id,
        "run_id": run.run_id,
        "series": run.series,
        "signature": without_fit(run.measure(CORRECT).signature),
        "weights": fit.weights,
        "created_at": now().isoformat(),
    }
    tables.replace(FITS, tables.frame(FITS, [row]), is_new=True)


def latest_fit(tables: Tables, **keys: str) -> TeamFit | None:
    rows = [
        row for row in map(json.loads, tables.rows_as_json(FITS)) if keys.items() <= row.items()
    ]
    return TeamFit(max(rows, key=lambda row: row["created_at"])["weights"]) if rows else None


def fit_of(tables: Tables, run: RunRecord) -> TeamFit | None:
    own = run.measures.get(CORRECT)
    fit_id = own and (own.signature or "").partition(TeamFit.MARK)[2]
    return latest_fit(tables, fit_id=fit_id) if fit_id else None
