"""What is fitted once and used again: IDF tables, baselines, thresholds and fits."""

import hashlib
from collections.abc import Sequence

from bertscore_udf.config import CORRECT
from bertscore_udf.encoder.tokens import Tokenizer
from bertscore_udf.errors import InputError
from bertscore_udf.grader.team_fit import TeamFit, without_fit
from bertscore_udf.metric.baseline import Baseline
from bertscore_udf.metric.idf import Frequencies, Idf
from bertscore_udf.metric.settings import ScorerSettings
from bertscore_udf.store.record import RunRecord, Threshold, now
from bertscore_udf.store.schemas import BASELINES, FITS, IDF, THRESHOLDS
from bertscore_udf.store.tables import Row, Tables


def save_idf(tables: Tables, idf: Idf, settings: ScorerSettings) -> None:
    vocabulary = _vocabulary(settings)
    rows = [
        {
            "language": language,
            "token_id": token_id,
            "document_count": count,
            "documents": frequencies.documents,
            "vocabulary": vocabulary,
        }
        for language, frequencies in idf.languages.items()
        for token_id, count in zip(
            frequencies.token_ids.tolist(), frequencies.counts.tolist(), strict=True
        )
    ]
    if rows:
        tables.writer.replace(IDF, rows, idf_id=idf.id)


def load_idf(tables: Tables, idf_id: str, settings: ScorerSettings) -> Idf:
    rows = tables.dataset(IDF, list(IDF.columns), {"idf_id": [idf_id]}).collect()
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
                int(tokens["documents"].iloc[0]),
                tokens["token_id"].to_numpy(),
                tokens["document_count"].to_numpy(),
            )
            for language, tokens in rows.sort_values("token_id").groupby("language")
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
    tables.writer.replace(BASELINES, [row], baseline_id=baseline_id)
    return baseline_id


def reusable_baselines(
    tables: Tables, settings: ScorerSettings, generation: str
) -> dict[str, Baseline]:
    """Each language's oldest, so that it never changes. A provisional one is not reused."""
    revision, layer = settings.checkpoint.revision, settings.layer
    stored = tables.small_rows(BASELINES, revision=[revision], layer=[layer])
    rows = [row for row in stored if not row["provisional"] or row.get("generation") == generation]
    # Of a language's rows the last one counts: this run's own, or else the oldest.
    rows.sort(key=lambda row: row["created_at"], reverse=True)
    rows.sort(key=lambda row: row.get("generation") == generation)
    return {row["language"]: _baseline(row) for row in rows}


def load_baselines(
    tables: Tables, ids: Sequence[str], settings: ScorerSettings
) -> dict[str, Baseline]:
    baselines = {}
    for baseline_id in ids:
        if not (rows := tables.small_rows(BASELINES, baseline_id=[baseline_id])):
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
        baselines[row["language"]] = _baseline(row)
    return baselines


def _baseline(row: Row) -> Baseline:
    return Baseline(row["precision"], row["recall"], row["f1"], "measured", row["pairs"])


def save_threshold(tables: Tables, threshold: Threshold) -> None:
    row = threshold.model_dump(mode="json")
    tables.writer.replace(THRESHOLDS, [row], threshold_id=threshold.threshold_id)


def load_threshold(tables: Tables, threshold_id: str) -> Threshold:
    for threshold in load_thresholds(tables):
        if threshold.threshold_id == threshold_id:
            return threshold
    raise InputError(
        f"There is no threshold {threshold_id} in {tables.home}. Run `bertscore calibrate`."
    )


def load_thresholds(tables: Tables) -> list[Threshold]:
    """The latest first."""
    thresholds = map(Threshold.model_validate, tables.all_rows(THRESHOLDS))
    return sorted(thresholds, key=lambda threshold: threshold.created_at, reverse=True)


def save_fit(tables: Tables, fit: TeamFit, run: RunRecord) -> None:
    row = {
        "fit_id": fit.id,
        "run_id": run.run_id,
        "series": run.series,
        "signature": without_fit(run.measure(CORRECT).signature),
        "weights": fit.weights,
        "created_at": now().isoformat(),
    }
    tables.writer.append(FITS, [row])


def latest_fit(tables: Tables, **keys: str) -> TeamFit | None:
    rows = [row for row in tables.all_rows(FITS) if keys.items() <= row.items()]
    return TeamFit(max(rows, key=lambda row: row["created_at"])["weights"]) if rows else None


def fit_of(tables: Tables, run: RunRecord) -> TeamFit | None:
    correct = run.measures.get(CORRECT)
    fit_id = correct and (correct.signature or "").partition(TeamFit.MARK)[2]
    return latest_fit(tables, fit_id=fit_id) if fit_id else None
