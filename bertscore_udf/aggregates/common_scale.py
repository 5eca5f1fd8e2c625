"""Puts the scores of several runs on one scale, whatever baseline each had for a language."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from pyspark.sql import Column
from pyspark.sql import functions as F

from bertscore_udf.metric.baseline import Baseline
from bertscore_udf.metric.statuses import OK

Baselines = Mapping[str, Baseline | None]


def languages_that_differ(runs: Sequence[Baselines]) -> list[str]:
    """Those whose baseline is missing in a run, or is not the same in all."""
    languages = sorted({language for run in runs for language in run})
    found = {each: {run[each] for run in runs if each in run} for each in languages}
    return [language for language, own in found.items() if len(own) > 1 or None in own]


def on_common_scale(score: str, own: Baselines, runs: Sequence[Baselines]) -> Column:
    """One run's score. Rescaling is linear, so it can be undone and done again exactly."""
    measure, value = score.removeprefix("plain_"), F.col(score)
    known = [getattr(each, measure) for run in runs for each in run.values() if each]
    for language in languages_that_differ(runs):
        if language not in own:
            continue
        found = [run[language] for run in runs if language in run]
        # Without any baseline of its own, a language gets the mean of the others'.
        target = next((getattr(each, measure) for each in found if each), fmean(known or [0]))
        raw = F.col(f"raw_{measure}")
        if None not in found:
            used = getattr(own[language], measure)
            raw = F.col(score) * (1 - used) + used
        rescaled = F.when(F.col("status") == OK, (raw - target) / (1 - target)).otherwise(raw * 0)
        value = F.when(F.col("language") == language, rescaled).otherwise(value)
    return value
