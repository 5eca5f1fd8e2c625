"""Two sides, slice by slice, as `compare` shows them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from bertscore_udf.display import Displayed
from bertscore_udf.stats.significance import difference, mean_of
from bertscore_udf.stats.sums import RunSums, Side, SliceSums

_PAIRED_SHARE = 0.9  # of each side's questions that the other must have too


@dataclass(frozen=True)
class Change:
    dimension: str
    value: str | None
    keys: tuple[str | None, ...]
    current: Side
    earlier: Side
    paired: bool
    clusters: int  # questions
    difference: float | None = None
    interval: tuple[float, float] | None = None
    p_value: float | None = None  # two-sided
    detectable_drop: float | None = None
    wins: int | None = None
    ties: int | None = None
    losses: int | None = None


@dataclass(frozen=True)
class Split:
    """A change in the overall mean of rows: from other traffic, and from other scores."""

    dimension: str
    total: float
    mix: float
    within: float


@dataclass(frozen=True)
class Comparison(Displayed):
    run_id: str
    against: str | None  # one or more runs, or a slice's value; None on a series' first run
    metric: str  # the score column that was compared
    note: str | None = None
    slices: list[Change] = field(default_factory=list)
    splits: list[Split] = field(default_factory=list)


def compare(sums: RunSums) -> Comparison:
    slices = list(sums.slices.values()) if sums.against else []
    changes = [change_of(each, sums.measure.lower_is_better) for each in slices]
    splits = split_change(each for each in slices if each.whole)
    return Comparison(sums.run_id, sums.against, sums.measure.name, sums.note, changes, splits)


def change_of(sums: SliceSums, lower_is_better: bool = False) -> Change:
    now, before, steps = (sums.of(f"scored_{name}") for name in ("current", "earlier", "step"))
    paired = steps.n > 0 and steps.n >= _PAIRED_SHARE * max(now.n, before.n)
    name = sums.slice.dimension, sums.slice.value, sums.slice.keys
    questions = steps.n if paired else min(now.n, before.n)
    change = Change(*name, sums.current, sums.earlier, paired, questions)
    if estimate := (mean_of(steps) if paired else difference(mean_of(now), mean_of(before))):
        change = replace(
            change,
            difference=estimate.value,
            interval=estimate.interval,
            p_value=estimate.p_two_sided,
            detectable_drop=estimate.detectable,
        )
    if not paired:
        return change
    wins, losses = (round(sums["wins"]), round(sums["losses"]))[:: -1 if lower_is_better else 1]
    return replace(change, wins=wins, ties=steps.n - wins - losses, losses=losses)


def split_change(slices: Iterable[SliceSums]) -> list[Split]:
    dimensions = defaultdict(list)
    for each in slices:
        dimensions[each.slice.dimension].append((each.current, each.earlier))
    splits = []
    for dimension, own in dimensions.items():
        now, before = (sum(side.scored for side in sides) for sides in zip(*own, strict=True))
        if now and before:
            total = within = 0.0
            for a, b in own:
                total += a.scored / now * (a.mean or 0) - b.scored / before * (b.mean or 0)
                if a.mean is not None and b.mean is not None:
                    within += (a.scored / now + b.scored / before) / 2 * (a.mean - b.mean)
            splits.append(Split(dimension, total, total - within, within))
    return splits
