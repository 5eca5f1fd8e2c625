"""A series over time, and the slow slide that no single night shows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from bertscore_udf.aggregates.measures import slice_mean
from bertscore_udf.errors import InputError
from bertscore_udf.metric.signature import differences
from bertscore_udf.record import RunRecord, comparable_measure, plain_form
from bertscore_udf.signals.base import Measure
from bertscore_udf.stats.significance import ALPHA, Estimate, holm
from bertscore_udf.stats.slices import Slice
from bertscore_udf.stats.views import Night, SliceTrend, Trend

_FEWEST_RUNS = 5


def find_trend(runs: Sequence[RunRecord], slices: DataFrame, name: str, min_effect: float) -> Trend:
    """Takes one series' runs, oldest first."""
    nights, since, parts = [], 0, dict[str, str]()
    measure = runs[-1].measure(name)
    for at, run in enumerate(runs):
        if changed := differences(own_parts := _identity(run, measure), parts):
            since, parts = at, {}
        parts |= own_parts
        nights.append(Night(run.run_id, str(run.date), "; ".join(changed) or None))
    if measure.kind == "score":
        forms = {comparable_measure(runs[-1], run, name).name for run in runs[since:]}
        measure = runs[-1].measure(name if forms == {name} else plain_form(name))
        if f"{measure.name}_mean" not in slices.columns:
            raise InputError(f"`slices` holds no mean of {measure.name}, so it has no trend.")
    worse = -1 if measure.lower_is_better else 1

    places = {run.run_id: at for at, run in enumerate(runs)}
    means: dict[Slice, list[float | None]] = defaultdict(lambda: [None] * len(runs))
    own = slices.where(F.col("run_id").isin(list(places)))
    for run_id, dimension, keys, mean in own.select(
        "run_id", "dimension", "keys", slice_mean(measure)
    ).collect():
        means[Slice(dimension, tuple(keys))][places[run_id]] = mean
    ordered = sorted(means, key=lambda each: each.order)
    trends = [SliceTrend(each.dimension, each.value, means[each]) for each in ordered]
    fits = {at: fit for at, trend in enumerate(trends) if (fit := _fit(trend.means[since:]))}
    adjusted = holm([fit._replace(value=worse * fit.value).p_below_zero for fit in fits.values()])
    for (at, fit), p_value in zip(fits.items(), adjusted, strict=True):
        sliding = p_value <= ALPHA and -worse * fit.value >= min_effect
        trends[at] = replace(trends[at], change=fit.value, p_value=p_value, sliding=sliding)
    return Trend(runs[-1].series, measure.name, nights, trends)


def _identity(run: RunRecord, measure: Measure) -> dict[str, str]:
    if measure.signature is None:
        return run.signature_parts
    own = run.measures.get(measure.name)
    return {measure.name: own.signature or ""} if own else {}


def _fit(means: Sequence[float | None]) -> Estimate | None:
    from scipy.stats import linregress

    points = [(at, mean) for at, mean in enumerate(means) if mean is not None]
    if len(points) < _FEWEST_RUNS:
        return None
    if len({mean for _, mean in points}) == 1:
        return Estimate(0.0, 0.0, len(points) - 2)
    line, span = linregress(*zip(*points, strict=True)), points[-1][0] - points[0][0]
    return Estimate(float(line.slope) * span, float(line.stderr) * span, len(points) - 2)
