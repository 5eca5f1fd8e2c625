"""Puts the scores of several runs on one scale, whatever baseline each had for a language."""

from collections.abc import Sequence

from bertscore_udf.analysis.measures import VALUE
from bertscore_udf.engine.batches import Batch
from bertscore_udf.engine.dataset import Dataset
from bertscore_udf.metric.baseline import Baselines, common_baseline, languages_that_differ
from bertscore_udf.metric.statuses import OK


def on_common_scale(
    scores: Dataset, score: str, baselines: Baselines, of_all_runs: Sequence[Baselines]
) -> Dataset:
    """Rescaling is linear, so it can be undone and done again exactly."""
    measure = score.removeprefix("plain_")

    def rescaled(batch: Batch) -> dict[str, object]:
        values = batch[score]
        for language in baselines.keys() & languages_that_differ(of_all_runs):
            raw = batch[f"raw_{measure}"]
            if all(run.get(language, True) for run in of_all_runs):
                used = getattr(baselines[language], measure)
                raw = batch[score] * (1 - used) + used
            target = common_baseline(measure, language, of_all_runs)
            common = ((raw - target) / (1 - target)).where(batch["status"] == OK, raw * 0)
            values = values.mask(batch["language"] == language, common)
        return {VALUE: values}

    return scores.with_columns(rescaled)
