"""The gate's findings, in words."""

from dataclasses import dataclass

from bertscore_udf.metric.statuses import UNMATCHED, UNSCORED
from bertscore_udf.stats.comparison import Change, FrequentQuestion, Split, Worsening
from bertscore_udf.stats.count_tests import matched
from bertscore_udf.stats.slices import label


@dataclass(frozen=True)
class Finding:
    dimension: str
    value: str | None
    test: str  # as in docs/decisions.md; `size` for a slice too small to judge
    reason: str  # holds no row's text
    p_value: float | None = None  # after Holm's correction
    by: float | None = None
    reference_hash: str | None = None  # where one question is at fault
    reference: str | None = None  # its text, while the run's texts are kept
    signal: str | None = None  # the watched signal or flag that got worse

    @property
    def key(self) -> tuple[str | None, ...]:
        return self.dimension, self.value, self.test, self.reference_hash, self.signal

    def __str__(self) -> str:
        return f"{label(self.dimension, self.value)}: {self.reason}"


def describe(change: Change, name: str, test: Worsening, splits: list[Split]) -> str:
    ours, theirs = change.ours, change.theirs
    means = f"from {shown(theirs.mean)} to {shown(ours.mean)}"
    if name in ("empty", "unscored"):
        was, now = (getattr(side, f"{name}_rate") or 0 for side in (theirs, ours))
        if name == "empty":
            return f"empty answers rose from {was:.1%} to {now:.1%}"
        most = max(UNSCORED, key=lambda status: _rate(change, status)[1] - _rate(change, status)[0])
        return f"unscored rows rose from {was:.1%} to {now:.1%}, most of all {most}"
    if name in UNSCORED:
        return "rows with the status {} rose from {:.1%} to {:.1%}".format(
            name, *_rate(change, name)
        )
    if name == UNMATCHED:
        was, now = (1 - matched(side) / side.rows for side in (theirs, ours))
        return f"rows without a golden answer rose from {was:.1%} to {now:.1%}"
    if name == "volume":
        return f"the volume fell from {theirs.smallest_night:,} rows to {ours.smallest_night:,}"
    if name == "tail":
        low_end = f"{shown(theirs.p05)} to {shown(ours.p05)}"
        return f"the worst tenth fell by {test.by:.3f} (5th percentile {low_end})"
    if name == "headline":
        return f"the mean of all rows fell {means}, {_quality_or_mix(change, test)}"
    if name == "new":
        return f"the questions that are new in this run score {test.by:.3f} lower than earlier ones"
    if name == "traffic":
        return (
            f"the mean score, weighted by traffic, fell by {test.by:.3f}{_by_mix(change, splits)}"
        )
    if name == "slide":
        return f"the mean score has slid by {test.by:.3f} since the oldest accepted nights"
    if "new" in change.worsening and not change.paired:
        return f"the mean score fell by {test.by:.3f} on the questions that both runs have"
    return f"the mean score fell by {test.by:.3f}{'' if change.paired else _by_mix(change, splits)}"


def describe_question(question: FrequentQuestion, name: str, test: Worsening) -> str:
    which = (
        f"the reference {question.reference_hash}, which has {test.share:.0%} of the rows "
        f"(such as {question.example_id[:80]}),"
    )
    if name == "question":
        return f"{which} fell by {test.by:.3f} to {shown(question.mean)}"
    return f"{which} has {test.by:.0%} more of its rows empty or unscored"


def _quality_or_mix(change: Change, headline: Worsening) -> str:
    same_traffic = change.worsening.get("traffic") or change.worsening.get("mean")
    quality = same_traffic.by if same_traffic else headline.by
    if quality < headline.by / 2:
        moved = f"{round(-quality, 3) + 0.0:+.3f}"
        return f"through a change in the mix of questions: like for like, it moved by {moved}"
    return "through lower scores and not the mix of questions"


def _by_mix(change: Change, splits: list[Split]) -> str:
    """Where other questions were asked, says if a shift between slices explains the fall."""
    shifted = [each for each in splits if each.total < 0 and each.mix < each.total / 2]
    if change.dimension != "all" or not shifted:
        return ""
    return f", mostly through a change in the mix of {shifted[0].dimension}"


def _rate(change: Change, status: str) -> tuple[float, float]:
    was, now = (
        side.statuses.get(status, 0) / max(1, matched(side))
        for side in (change.theirs, change.ours)
    )
    return was, now


def shown(score: float | None) -> str:
    return "missing" if score is None else f"{score:.3f}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
