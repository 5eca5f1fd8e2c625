"""A series over time, and the slow slide that no single night shows."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from bertscore_udf.analysis.measures import slice_mean
from bertscore_udf.analysis.sides import common_form
from bertscore_udf.analysis.stored_run import StoredRun
from bertscore_udf.config import CORRECT
from bertscore_udf.errors import InputError
from bertscore_udf.metric.signature import differences
from bertscore_udf.signals.base import Measure
from bertscore_udf.stats.significance import ALPHA, Estimate, holm
from bertscore_udf.stats.slices import WHOLE_RUN, Slice
from bertscore_udf.stats.views import Night, SliceTrend, Trend
from bertscore_udf.store.record import RunRecord
from bertscore_udf.store.schemas import SLICES
from bertscore_udf.store.verdicts import load_verdicts

_MIN_RUNS = 5
_CLEAR_STEP_P = 0.02


def trend_of(run: StoredRun, name: str | None, last: int, min_effect: float) -> Trend:
    """Over the run's series, up to the run."""
    if last < 1:
        raise InputError(f"--last is {last}. It must be 1 or more.")
    records, team = [*run.earlier(), run.record][-last:], run.only
    slices = run.runs.slices(records, with_histograms=False)
    if team:  # the team's slice takes the place of the whole run
        slices = [
            row | {"dimension": WHOLE_RUN.dimension, "keys": WHOLE_RUN.keys}
            for row in slices
            if (row["dimension"], row["keys"]) == (team.column, [team.value])
        ]
    trend = find_trend(records, slices, name or run.record.metric, min_effect)
    if not name and trend.metric == CORRECT:
        trend = replace(trend, f1=find_trend(records, slices, "f1", min_effect))
    verdicts = {} if team else load_verdicts(run.tables, run.record.series)

    def with_verdict(night: Night, record: RunRecord) -> Night:
        row = verdicts.get(night.run_id)
        if row is None or row.generation != record.version:
            return night
        verdict = "fail" if row.failing_since else row.verdict
        return replace(night, verdict=verdict, is_accepted=row.accepted_at is not None)

    return replace(trend, nights=list(map(with_verdict, trend.nights, records)))


def find_trend(
    runs: Sequence[RunRecord], slices: Sequence[Mapping[str, Any]], name: str, min_effect: float
) -> Trend:
    """Takes one series' runs, oldest first, and their rows of `slices`."""
    measure = runs[-1].measure(name)
    nights, start = _nights(runs, measure)
    if measure.kind == "score":
        measure = common_form(runs[-1], runs[start:], name)
        if f"{measure.name}_mean" not in SLICES.columns:
            raise InputError(f"`slices` holds no mean of {measure.name}, so it has no trend.")

    positions = {run.run_id: position for position, run in enumerate(runs)}
    means: dict[Slice, list[float | None]] = defaultdict(lambda: [None] * len(runs))
    for row in slices:
        where = Slice(row["dimension"], tuple(row["keys"]))
        means[where][positions[row["run_id"]]] = slice_mean(row, measure)
    trends = {
        where: SliceTrend(where.dimension, where.value, means[where])
        for where in sorted(means, key=lambda where: where.order)
    }

    sign = -1 if measure.lower_is_better else 1
    shapes = {where: shape for where in trends if (shape := _shape_of(means[where][start:]))}
    p_values = [
        min(1.0, shape.change._replace(value=sign * shape.change.value).p_below_zero * shape.tried)
        for shape in shapes.values()
    ]
    for (where, (change, step, _)), p_value in zip(shapes.items(), holm(p_values), strict=True):
        sliding = step is None and p_value <= ALPHA and -sign * change.value >= min_effect
        step_on = nights[start + step].date if step and abs(change.value) >= min_effect else None
        trends[where] = replace(
            trends[where], change=change.value, p_value=p_value, sliding=sliding, step_on=step_on
        )
    return Trend(runs[-1].series, measure.name, nights, list(trends.values()))


def _nights(runs: Sequence[RunRecord], measure: Measure) -> tuple[list[Night], int]:
    """Also returns the first night that was measured as the last one was."""
    nights, start, known_parts = [], 0, dict[str, str]()
    for position, run in enumerate(runs):
        parts = _identity(run, measure)
        changed = differences(parts, known_parts)
        if changed:
            start, known_parts = position, {}
        known_parts |= parts
        nights.append(Night(run.run_id, str(run.date), "; ".join(changed) or None))
    return nights, start


def _identity(run: RunRecord, measure: Measure) -> dict[str, str]:
    if measure.signature is None:
        return run.signature_parts
    stored = run.measures.get(measure.name)
    return {measure.name: stored.signature or ""} if stored else {}


class _Shape(NamedTuple):
    change: Estimate
    step: int | None = None  # the first night after it
    tried: int = 1  # places for it


def _shape_of(means: Sequence[float | None]) -> _Shape | None:
    """A line; or one step, where that is clear and leaves under half as much unexplained."""
    from scipy.stats import linregress

    points = [(night, mean) for night, mean in enumerate(means) if mean is not None]
    if len(points) < _MIN_RUNS:
        return None
    nights, values = zip(*points, strict=True)
    if len(set(values)) == 1:
        return _Shape(Estimate(0.0, 0.0, len(points) - 2))
    line, span = linregress(nights, values), nights[-1] - nights[0]
    steps = {night: linregress([float(n >= night) for n in nights], values) for night in nights[1:]}
    night, step = max(steps.items(), key=lambda item: item[1].rvalue ** 2)
    size = Estimate(float(step.slope), float(step.stderr), len(points) - 2)
    fits_better = 2 * (1 - step.rvalue**2) < 1 - line.rvalue**2
    if fits_better and size.p_two_sided * len(steps) <= _CLEAR_STEP_P:
        return _Shape(size, night, len(steps))
    return _Shape(Estimate(float(line.slope) * span, float(line.stderr) * span, len(points) - 2))
