"""What a comparison finds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from bertscore_udf.config import OVERALL
from bertscore_udf.display import Displayed


@dataclass(frozen=True)
class Side:
    rows: int = 0
    scored: int = 0
    mean: float | None = None
    p05: float | None = None
    empty_rate: float | None = None
    unscored_rate: float | None = None
    statuses: dict[str, int] = field(default_factory=dict)
    smallest_night: int = 0  # its matched rows; a side may be several nights


@dataclass(frozen=True)
class Worsening:
    by: float
    p_value: float  # one-sided
    clusters: int
    share: float = 1.0  # of the slice's rows, where `by` is of only some of them


@dataclass(frozen=True)
class Change:
    dimension: str
    value: str | None
    keys: tuple[str | None, ...]
    ours: Side
    theirs: Side
    paired: bool
    clusters: int
    difference: float | None = None
    interval: tuple[float, float] | None = None
    p_value: float | None = None  # two-sided
    detectable_drop: float | None = None
    wins: int | None = None
    ties: int | None = None
    losses: int | None = None
    worsening: dict[str, Worsening] = field(default_factory=dict)  # by test
    spread: float | None = None  # the standard deviation of the other side's references


@dataclass(frozen=True)
class FrequentQuestion:
    """A reference with so many rows that it can move the whole run alone."""

    reference_hash: str
    example_id: str
    rows: int
    mean: float | None
    worsening: dict[str, Worsening]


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
    questions: list[FrequentQuestion] = field(default_factory=list)


def split_change(changes: Sequence[Change]) -> list[Split]:
    dimensions = defaultdict(list)
    for change in changes:
        if change.dimension != OVERALL:
            dimensions[change.dimension].append((change.ours, change.theirs))
    splits = []
    for dimension, slices in dimensions.items():
        ours, theirs = (sum(side.scored for side in sides) for sides in zip(*slices, strict=True))
        if ours and theirs:
            total = within = 0.0
            for a, b in slices:
                total += a.scored / ours * (a.mean or 0) - b.scored / theirs * (b.mean or 0)
                if a.mean is not None and b.mean is not None:
                    within += (a.scored / ours + b.scored / theirs) / 2 * (a.mean - b.mean)
            splits.append(Split(dimension, total, total - within, within))
    return splits
