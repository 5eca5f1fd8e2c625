"""Puts the scores of several runs on one scale, whatever baseline each had for a language."""

from collections.abc import Sequence

from pyspark.sql import Column
from pyspark.sql import functions as F

from bertscore_udf.metric.baseline import Baselines, common_baseline, languages_that_differ
from bertscore_udf.metric.statuses import OK


def on_common_scale(score: str, own: Baselines, runs: Sequence[Baselines]) -> Column:
    """One run's score. Rescaling is linear, so it can be undone and done again exactly."""
    measure, value = score.removeprefix("plain_"), F.col(score)
    for language in languages_that_differ(runs):
        if language not in own:
            continue
        found = [run[language] for run in runs if language in run]
        target = common_baseline(measure, language, runs)
        raw = F.col(f"raw_{measure}")
        if None not in found:
            used = getattr(own[language], measure)
            raw = F.col(score) * (1 - used) + used
        rescaled = F.when(F.col("status") == OK, (raw - target) / (1 - target)).otherwise(raw * 0)
        value = F.when(F.col("language") == language, rescaled).otherwise(value)
    return value
