"""A series over time, and the slow slide that no single night shows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from bertscore_udf.analysis.measures import slice_mean
from bertscore_udf.errors import InputError
from bertscore_udf.metric.signature import differences
from bertscore_udf.signals.base import Measure
from bertscore_udf.stats.significance import ALPHA, Estimate, holm
from bertscore_udf.stats.slices import Slice
from bertscore_udf.stats.views import Night, SliceTrend, Trend
from bertscore_udf.store.record import RunRecord, comparable_measure, plain_form

_FEWEST_RUNS = 5
_CLEAR = 0.02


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
    p_values = (f.change._replace(value=worse * f.change.value).p_below_zero for f in fits.values())
    adjusted = holm([min(1.0, p * f.tried) for p, f in zip(p_values, fits.values(), strict=True)])
    for (at, (change, step, _)), p_value in zip(fits.items(), adjusted, strict=True):
        sliding = step is None and p_value <= ALPHA and -worse * change.value >= min_effect
        step_on = nights[since + step].date if step and abs(change.value) >= min_effect else None
        trends[at] = replace(
            trends[at], change=change.value, p_value=p_value, sliding=sliding, step_on=step_on
        )
    return Trend(runs[-1].series, measure.name, nights, trends)


def _identity(run: RunRecord, measure: Measure) -> dict[str, str]:
    if measure.signature is None:
        return run.signature_parts
    own = run.measures.get(measure.name)
    return {measure.name: own.signature or ""} if own else {}


class _Fit(NamedTuple):
    change: Estimate
    step: int | None = None  # the first night after it
    tried: int = 1  # places for it


def _fit(means: Sequence[float | None]) -> _Fit | None:
    """A line; or one step, where that is clear and leaves under half as much unexplained."""
    from scipy.stats import linregress

    points = [(at, mean) for at, mean in enumerate(means) if mean is not None]
    if len(points) < _FEWEST_RUNS:
        return None
    nights, values = zip(*points, strict=True)
    if len(set(values)) == 1:
        return _Fit(Estimate(0.0, 0.0, len(points) - 2))
    line, span = linregress(nights, values), nights[-1] - nights[0]
    steps = {at: linregress([float(n >= at) for n in nights], values) for at in nights[1:]}
    at, step = max(steps.items(), key=lambda each: each[1].rvalue ** 2)
    size = Estimate(float(step.slope), float(step.stderr), len(points) - 2)
    if 2 * (1 - step.rvalue**2) < 1 - line.rvalue**2 and size.p_two_sided * len(steps) <= _CLEAR:
        return _Fit(size, at, len(steps))
    return _Fit(Estimate(float(line.slope) * span, float(line.stderr) * span, len(points) - 2))
