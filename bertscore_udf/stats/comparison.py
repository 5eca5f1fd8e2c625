"""Two sides, slice by slice, as `compare` shows them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from bertscore_udf.display import Displayed
from bertscore_udf.stats.significance import ALPHA, difference, mean_of
from bertscore_udf.stats.slices import WHOLE_RUN
from bertscore_udf.stats.sums import RunSums, Side, SliceSums

_CLEAR = 0.01  # the least change that is put into words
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
    # Means of questions, on the same ones where paired. `after` less `before` is the difference.
    before: float | None = None
    after: float | None = None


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
    f1: "Comparison | None" = None  # beside `correct`
    disagreement: str | None = None  # of those two
    edited_rows: int = 0  # set apart, as their golden answers changed


def compare(sums: RunSums, f1: RunSums | None = None) -> Comparison:
    slices = list(sums.slices.values()) if sums.against else []
    changes = [change_of(each, sums.measure.lower_is_better) for each in slices]
    splits = split_change(each for each in slices if each.whole)
    own = Comparison(sums.run_id, sums.against, sums.measure.name, sums.note, changes, splits)
    own = replace(own, edited_rows=sums.edited_rows)
    if not (f1 and slices):
        return own
    said = disagreement(sums.slices[WHOLE_RUN], f1.slices[WHOLE_RUN])
    return replace(own, f1=compare(f1), disagreement=said)


def disagreement(correct: SliceSums, f1: SliceSums) -> str | None:
    """Where only one of the two has clearly fallen."""
    right, similar = direction(correct), direction(f1)
    return side_by_side(correct, f1) if (right < 0) != (similar < 0) else None


def direction(sums: SliceSums) -> int:
    change = change_of(sums)
    if (
        change.difference is None
        or abs(change.difference) < _CLEAR
        or (change.p_value or 0) > ALPHA
    ):
        return 0
    return 1 if change.difference > 0 else -1


def side_by_side(correct: SliceSums, f1: SliceSums) -> str:
    def moved(sums: SliceSums) -> str:
        change = change_of(sums)
        return f"from {change.before or 0:.2f} to {change.after or 0:.2f}"

    right = {-1: "less often than", 0: "as often as", 1: "more often than"}[direction(correct)]
    if not direction(correct) and (change_of(correct).difference or 0) <= -2 * _CLEAR:
        right = "perhaps less often than"
    verb = {-1: "fell", 0: "went", 1: "rose"}[direction(f1)]
    times = f1.current.length / f1.earlier.length if f1.earlier.length else 1
    why = ", as the answers' wording or form has changed" if direction(f1) else ""
    if direction(f1) and not 0.8 < times < 1.25:
        length = f"{times:.{int(times < 5)}f} times" if times > 1 else f"{times:.0%}"
        why = f", as the answers are {length} as long"
    return f"Right {right} before. F1 {verb} {moved(f1)}{why}."


def change_of(sums: SliceSums, lower_is_better: bool = False) -> Change:
    now, before, steps = (sums.of(f"scored_{name}") for name in ("current", "earlier", "step"))
    paired = steps.n > 0 and steps.n >= _PAIRED_SHARE * max(now.n, before.n)
    name = sums.slice.dimension, sums.slice.value, sums.slice.keys
    questions = steps.n if paired else min(now.n, before.n)
    change = Change(*name, sums.current, sums.earlier, paired, questions)
    change = replace(
        change, before=before.mean if before.n else None, after=now.mean if now.n else None
    )
    if estimate := (mean_of(steps) if paired else difference(mean_of(now), mean_of(before))):
        change = replace(
            change,
            before=now.mean - estimate.value,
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
