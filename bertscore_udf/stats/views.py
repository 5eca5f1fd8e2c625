"""A slice as a report shows it: within one run, and over a series."""

from dataclasses import dataclass

from bertscore_udf.display import Displayed

BINS_PER_UNIT = 50  # of a histogram of scores
LANGUAGES_DIFFER = (
    "Scores of different languages are not on one scale, so they do not say which is best. "
    "`bertscore estimate` does, from a few labels on a stored run."
)
Interval = tuple[float, float]


@dataclass(frozen=True)
class SliceView:
    dimension: str
    value: str | None
    keys: tuple[str | None, ...]
    rows: int
    scored: int
    clusters: int  # questions
    mean: float | None = None
    mean_interval: Interval | None = None
    median: float | None = None
    median_interval: Interval | None = None
    p05: float | None = None
    tail_mean: float | None = None  # of the worst 5%
    precision_minus_recall: float | None = None
    leaning: str | None = None
    against_rest: float | None = None
    against_rest_interval: Interval | None = None
    sampling_interval: Interval | None = None  # for the mean that scoring every row would give


class Views(Displayed, list[SliceView]):
    pass


@dataclass(frozen=True)
class Night:
    run_id: str
    date: str
    scorer_change: str | None  # what differs from the run before
    verdict: str | None = None
    is_accepted: bool = False  # by a person


@dataclass(frozen=True)
class SliceTrend:
    dimension: str
    value: str | None
    means: list[float | None]  # one for each night
    change: float | None = None  # along the fitted line, since the scorer last changed
    p_value: float | None = None  # of a worsening, after Holm's correction
    sliding: bool = False
    step_on: str | None = None  # the date of one step, where that fits better; `change` is its size


@dataclass(frozen=True)
class Trend(Displayed):
    series: str
    metric: str
    nights: list[Night]
    slices: list[SliceTrend]
    f1: "Trend | None" = None  # beside `correct`


@dataclass(frozen=True)
class Place:
    rank: int  # shared by values that are not significantly worse than the best of them
    value: str | None
    mean: float  # of its questions


@dataclass(frozen=True)
class Ranking:
    """The values of a slice column that answer the same questions, such as systems."""

    column: str
    places: list[Place]
