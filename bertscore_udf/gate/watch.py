"""`--watch`: a signal or flag, put through the comparison that scores get."""

from collections.abc import Iterator
from dataclasses import dataclass

from bertscore_udf.config import OVERALL, GateRules
from bertscore_udf.gate.findings import Finding, shown
from bertscore_udf.metric.statuses import UNMATCHED
from bertscore_udf.signals.base import Measure
from bertscore_udf.stats.comparison import Change, Comparison, Worsening
from bertscore_udf.stats.count_tests import matched

# The comparison's tests that apply, each with its name for a watched signal.
_OF_A_NUMBER = {"mean": "mean", "new": "new", "traffic": "traffic", "question": "question"}
_OF_A_FLAG = {"empty": "rate", "question_fails": "question"}
_LEAST_MISSING = 0.1  # of the rows that had a value
_SCORE_SPREAD = 0.2  # --min-effect is scaled from a score's usual spread to the signal's own


@dataclass(frozen=True)
class Watched:
    measure: Measure
    comparison: Comparison
    oldest: Comparison | None = None  # against the oldest accepted nights


def watched_tests(
    watched: Watched, rules: GateRules
) -> Iterator[tuple[Finding, Worsening, float, int]]:
    """Each with the least effect that counts, and its slice's references."""
    measure, comparison = watched.measure, watched.comparison
    tests, least = _OF_A_FLAG, rules.min_rate_effect
    if measure.kind != "flag":
        spread = max((each.spread or 0 for each in comparison.slices[:1]), default=0)
        tests, least = _OF_A_NUMBER, rules.min_effect * spread / _SCORE_SPREAD

    def of_slice(
        change: Change, name: str, result: Worsening
    ) -> tuple[Finding, Worsening, float, int]:
        reason = _describe(measure, change, name, result)
        finding = Finding(
            change.dimension, change.value, name, reason, by=result.by, signal=measure.name
        )
        return finding, result, _LEAST_MISSING if name == "missing" else least, change.clusters

    for change in comparison.slices:
        for own, name in (tests | {UNMATCHED: "missing"}).items():
            if result := change.worsening.get(own):
                yield of_slice(change, name, result)
    for change in watched.oldest.slices if watched.oldest else ():
        if result := change.worsening.get(next(iter(tests))):
            yield of_slice(change, "slide", result)
    for question in comparison.questions:
        for own, result in question.worsening.items():
            if own in tests:
                reason = (
                    f"{measure.name} is worse by {result.by:.3f} for the reference "
                    f"{question.reference_hash}, which has {result.share:.0%} of the rows"
                )
                finding = Finding(
                    OVERALL, OVERALL, "question", reason, None, result.by,
                    question.reference_hash, signal=measure.name,
                )  # fmt: skip
                yield finding, result, least, 0


def _describe(measure: Measure, change: Change, name: str, result: Worsening) -> str:
    sides = change.theirs, change.ours
    if name == "missing":
        was, now = (matched(side) / side.rows for side in sides)
        return f"the rows with a value of {measure.name} fell from {was:.1%} to {now:.1%}"
    when = " since the oldest accepted nights" if name == "slide" else ""
    if measure.kind == "flag":
        was, now = (side.empty_rate or 0 for side in sides)
        return f"rows flagged {measure.name} rose from {was:.1%} to {now:.1%}{when}"
    sign, moved = (-1, "rose") if measure.lower_is_better else (1, "fell")
    before, after = (shown(side.mean and sign * side.mean) for side in sides)
    which = " on the questions that are new" if name == "new" else ""
    return f"{measure.name} {moved} by {result.by:.3f}{which}{when} (mean {before} to {after})"
