"""How far a lower precision moves raw F1, on a seeded sample scored both ways."""

from dataclasses import replace

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from bertscore_udf.metric.fit import FittedScorer
from bertscore_udf.spark.placement import Placement, with_scoring_resources
from bertscore_udf.spark.texts import has_text
from bertscore_udf.spark.udf import ScoringUdf

SAMPLE_ROWS = 200
MEAN_BOUND, LARGEST_BOUND = 0.001, 0.005


def audit(pairs: DataFrame, scorer: FittedScorer, placement: Placement) -> dict[str, float]:
    has_texts = (
        F.col("status").isNull()
        & F.col("reference_hash").isNotNull()
        & has_text(F.col("candidate"))
    )
    sample = pairs.where(has_texts).orderBy(F.xxhash64("id"), "id").limit(SAMPLE_ROWS)
    dtype, found = scorer.settings.dtype, []
    for each in ("float32", dtype):  # the run's own last, so that its encoder stays loaded
        udf = ScoringUdf(
            replace(scorer, settings=replace(scorer.settings, dtype=each)),
            replace(placement, tasks=1),
        )
        rows = with_scoring_resources(udf.apply_to_pairs(sample).select("id", "raw_f1")).collect()
        found.append({row["id"]: row["raw_f1"] for row in rows if row["raw_f1"] is not None})
    exact, quick = found
    if not exact:
        return {}
    errors = np.abs([quick[row_id] - f1 for row_id, f1 in exact.items()])
    mean, largest = float(errors.mean()), float(errors.max())
    return {"rows": len(errors), "mean_error": mean, "largest_error": largest}


def past_bounds(dtype: str, found: dict[str, float]) -> str | None:
    mean, largest = found.get("mean_error", 0.0), found.get("largest_error", 0.0)
    if mean <= MEAN_BOUND and largest <= LARGEST_BOUND:
        return None
    return (
        f"{dtype} moves raw F1 by {mean:.4f} on average and {largest:.4f} at most, past the "
        f"bounds of {MEAN_BOUND} and {LARGEST_BOUND}. So this run's rows are scored in float32."
    )
