"""Pass, fail or inconclusive: one decision from every slice's tests and floors."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from bertscore_udf.analysis.compare import Change, Split
from bertscore_udf.analysis.significance import ALPHA, holm
from bertscore_udf.analysis.slicing import label
from bertscore_udf.analysis.views import SliceView
from bertscore_udf.config import OVERALL, Floor, GateRules
from bertscore_udf.errors import InputError, RunError, listing

PASS, FAIL, INCONCLUSIVE = "pass", "fail", "inconclusive"
_RATES = {"empty": "empty answers", "unscored": "unscored rows"}


@dataclass(frozen=True)
class Comparison:
    run_id: str
    against: str | None  # a run or a slice's value; None on a series' first run
    metric: str  # the score column that was compared
    note: str | None = None
    slices: list[Change] = field(default_factory=list)
    splits: list[Split] = field(default_factory=list)


@dataclass(frozen=True)
class Finding:
    dimension: str
    value: str | None
    test: str  # mean, tail, empty, unscored or floor; size for an inconclusive slice
    reason: str
    p_value: float | None = None  # after Holm's correction

    def __str__(self) -> str:
        return f"{label(self.dimension, self.value)}: {self.reason}"


@dataclass(frozen=True)
class Decision:
    verdict: str
    reason: str
    regressions: list[Finding]
    inconclusive: list[Finding]
    comparison: Comparison

    def raise_if_failed(self) -> None:
        if self.verdict == FAIL:
            raise RunError(f"The gate failed. {self.reason}")


def decide(comparison: Comparison, rules: GateRules, views: Sequence[SliceView] = ()) -> Decision:
    regressions = _regressions(comparison.slices, rules)
    regressions += [found for floor in rules.floors for found in _below(floor, views)]
    failed = {(finding.dimension, finding.value) for finding in regressions}
    unclear = [
        Finding(change.dimension, change.value, "size", _why_unclear(change, rules))
        for change in comparison.slices
        if change.clusters < rules.min_rows and (change.dimension, change.value) not in failed
    ]
    overall = next((finding for finding in unclear if finding.dimension == OVERALL), None)
    cannot_tell = FAIL if rules.on_inconclusive == "fail" else INCONCLUSIVE
    if regressions:
        others = len(failed - {(OVERALL, OVERALL)}) - 1
        more = f", and {_count(others, 'more slice')} got worse" if others > 0 else ""
        first = regressions[0]
        verdict, reason = FAIL, f"For {label(first.dimension, first.value)}, {first.reason}{more}."
    elif comparison.against is None:
        verdict, reason = cannot_tell, comparison.note or "There is nothing to compare with."
    elif overall:
        verdict, reason = cannot_tell, f"The run is too small to tell: it has {overall.reason}."
    else:
        small = f"; {_count(len(unclear), 'slice')} had too few rows to tell" if unclear else ""
        verdict = FAIL if unclear and cannot_tell == FAIL else PASS
        reason = f"No slice is measurably worse than in {comparison.against}{small}."
    return Decision(verdict, reason, regressions, unclear, comparison)


def _regressions(changes: Sequence[Change], rules: GateRules) -> list[Finding]:
    tests = [
        (change, name, test)
        for change in changes
        for name, test in change.worsening.items()
        if test.clusters >= rules.min_rows
    ]
    adjusted = holm([test.p_value for _, _, test in tests])
    found = [
        (change, name, test.by, p_value)
        for (change, name, test), p_value in zip(tests, adjusted, strict=True)
        if p_value <= ALPHA
        and test.by >= (rules.min_rate_effect if name in _RATES else rules.min_effect)
    ]
    # A named slice says more than "all rows", and a mean is plainer than a tail.
    found.sort(key=lambda f: (f[0].dimension == OVERALL, len(f[0].keys), f[1] != "mean", -f[2]))
    return [
        Finding(c.dimension, c.value, name, _describe(c, name, by), p) for c, name, by, p in found
    ]


def _describe(change: Change, test: str, by: float) -> str:
    if test in _RATES:
        was, now = (getattr(side, f"{test}_rate") for side in (change.theirs, change.ours))
        return f"{_RATES[test]} rose from {was:.1%} to {now:.1%}"
    if test == "mean":
        return f"the mean score fell by {by:.3f}"
    low_end = f"{_shown(change.theirs.p05)} to {_shown(change.ours.p05)}"
    return f"the worst tenth fell by {by:.3f} (5th percentile {low_end})"


def _why_unclear(change: Change, rules: GateRules) -> str:
    if not (change.ours.rows and change.theirs.rows):
        return f"no rows in {'the earlier' if change.ours.rows else 'this'} run"
    references = _count(change.clusters, "distinct reference")
    return f"{references} with a score, and {rules.min_rows} are needed"


def _below(floor: Floor, views: Sequence[SliceView]) -> list[Finding]:
    if floor.slice not in (known := dict.fromkeys(view.dimension for view in views)):
        raise InputError(f'A floor names the slice "{floor.slice}". The run has: {listing(known)}.')
    own = [v for v in views if v.dimension == floor.slice and floor.value in (None, v.value)]
    if not own:  # a mistyped value, or traffic that has stopped: neither may pass quietly
        return [Finding(floor.slice, floor.value, "floor", "there is a floor, but no rows")]
    return [
        Finding(
            view.dimension,
            view.value,
            "floor",
            f"the {name} is {_shown(score)}, under its floor of {least:g}",
        )
        for view in own
        for name, score, least in (
            ("mean", view.mean, floor.mean),
            ("5th percentile", view.p05, floor.p05),
        )
        if least is not None and (score is None or score < least)
    ]


def _shown(score: float | None) -> str:
    return "missing" if score is None else f"{score:.3f}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
