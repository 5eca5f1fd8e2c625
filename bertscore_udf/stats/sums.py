"""Sums by question: all that an interval or a test knows of two sides."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from bertscore_udf.metric.statuses import OK, UNMATCHED
from bertscore_udf.signals.base import Measure
from bertscore_udf.stats.significance import Moments
from bertscore_udf.stats.slices import WHOLE_RUN, Slice
from bertscore_udf.stats.terms import FAULTS

BUSIEST_QUESTIONS = 10
# A row of what `sum_questions` takes, with its `question`, an `example` id and `is_named`.
Question = Mapping[str, Any]


@dataclass(frozen=True)
class Side:
    rows: int = 0
    scored: int = 0
    mean: float | None = None
    p05: float | None = None
    statuses: dict[str, int] = field(default_factory=dict)
    smallest_night: int = 0  # its matched rows; a side may be several nights
    length: float = 0.0  # tokens in an answer

    @property
    def matched(self) -> int:
        return self.rows - self.statuses.get(UNMATCHED, 0)

    def count(self, fault: str) -> int:
        return sum(self.statuses.get(status, 0) for status in FAULTS[fault])

    def rate(self, fault: str) -> float:
        return self.count(fault) / max(1, self.matched)


@dataclass(frozen=True)
class SliceSums:
    slice: Slice
    current: Side
    earlier: Side
    terms: Mapping[str, float]
    is_sample: bool = False  # the terms are then of an even sample, and the sides of all rows
    whole: "SliceSums | None" = None  # None for the whole run itself
    busiest: Sequence[Question] = ()  # of the whole run
    is_renamed: bool = False  # the two sides share no value of its dimension
    oldest: "SliceSums | None" = None  # the same rows, against the oldest accepted nights

    def __getitem__(self, name: str) -> float:
        return self.terms.get(name, 0.0)

    def of(self, *names: str) -> Moments:
        n, total, squares = (self.total(suffix, *names) for suffix in Moments._fields)
        return Moments(round(n), total, squares)

    def total(self, suffix: str, *names: str) -> float:
        return sum(self[f"{name}_{suffix}"] for name in names)

    @property
    def asked(self) -> int:
        """Questions on the side that has fewer, whether or not they were answered."""
        return round(min(self["asked_current"], self["asked_earlier"]))


@dataclass(frozen=True)
class RunSums:
    run_id: str
    against: str | None  # one or more runs, or a slice's value
    measure: Measure
    slices: Mapping[Slice, SliceSums] = field(default_factory=dict)
    note: str | None = None
    is_watched: bool = False  # then higher is better, and a flagged row counts as an empty one
    edited_rows: int = 0  # set apart, as their golden answers changed

    def with_oldest(self, oldest: "RunSums") -> "RunSums":
        own = {key: replace(s, oldest=oldest.slices.get(key)) for key, s in self.slices.items()}
        return replace(self, slices=own)


def slice_sums(
    counts: Iterable[Sequence[Any]],
    p05: Mapping[str, Sequence[float | None]],
    terms: Mapping[str, Mapping[str, float]],
    busiest: Sequence[Question],
    nights: int,
    is_sample: bool = False,
) -> dict[Slice, SliceSums]:
    """A count is a slice's key, a night, a status, its rows, those with a score, their total,
    and their answers' tokens.

    Night 0 is the current side, and the others together are the earlier one.
    """
    groups: dict[str, list[list[Any]]] = defaultdict(lambda: [[] for _ in range(nights)])
    for key, night, *count in counts:
        groups[key][night].append(count)
    found = {
        Slice.parse(key): SliceSums(
            Slice.parse(key),
            _side(own[:1], p05[key][0]),
            _side(own[1:], p05[key][1]),
            terms.get(key, {}),
            is_sample,
        )
        for key, own in groups.items()
    }
    lasting = {key.dimension for key, s in found.items() if s.current.rows and s.earlier.rows}
    whole = found.get(WHOLE_RUN)
    return {
        key: replace(found[key], busiest=busiest)
        if key == WHOLE_RUN
        else replace(found[key], whole=whole, is_renamed=key.dimension not in lasting)
        for key in sorted(found, key=lambda each: each.order)
    }


def _side(nights: Sequence[Sequence[Any]], p05: float | None) -> Side:
    statuses: Counter[str] = Counter()
    scored = total = tokens = 0
    for status, rows, with_score, own_total, own_tokens in (
        count for night in nights for count in night
    ):
        statuses[status] += rows
        scored, total = scored + with_score, total + (own_total or 0)
        tokens += (own_tokens or 0) if status == OK else 0
    matched = (sum(count[1] for count in night if count[0] != UNMATCHED) for night in nights)
    mean = total / scored if scored else None
    return Side(
        statuses.total(),
        scored,
        mean,
        p05,
        dict(statuses),
        min(matched, default=0),
        tokens / max(1, statuses[OK]),
    )
