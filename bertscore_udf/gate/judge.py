"""One verdict from every test of every slice, under one correction."""

import datetime
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from bertscore_udf.config import OVERALL, GateRules
from bertscore_udf.display import Displayed
from bertscore_udf.errors import RunError
from bertscore_udf.gate.findings import Finding, counted, describe, describe_question
from bertscore_udf.gate.floors import below_floor
from bertscore_udf.gate.watch import Watched, watched_tests
from bertscore_udf.metric.statuses import UNMATCHED, UNSCORED
from bertscore_udf.stats.comparison import Change, Comparison, Worsening
from bertscore_udf.stats.count_tests import matched
from bertscore_udf.stats.significance import ALPHA, holm
from bertscore_udf.stats.slices import label
from bertscore_udf.stats.views import SliceView

PASS, SUSPECT, FAIL, INCONCLUSIVE = "pass", "suspect", "fail", "inconclusive"
_RATES = ("empty", "unscored", "question_fails", *UNSCORED)
_MAIN = ("mean", "rate")  # these get twice the others' share of the error budget
_LARGE = 5  # times the least effect that counts
_FEWEST_IN_A_PART = 5  # references
_WHOLE_RUN_SHARE = 1 / 3
_LOW_VOLUME = 3  # times min_volume
# A large drop is suspect under this p-value, shared out over the slices. Less for the side tests.
_DOUBT, _MOST_DOUBT = 0.3, 0.1
_STILL_FAILING = 0.01  # an open failure is expected, so its p-value needs no correction
# Of findings for one slice, the plainest comes first.
_ORDER = (
    "question",
    "question_fails",
    "volume",
    "mean",
    "rate",
    "empty",
    "unscored",
    "new",
    "traffic",
    "slide",
)


@dataclass(frozen=True)
class Decision(Displayed):
    verdict: str
    reason: str
    regressions: list[Finding]
    inconclusive: list[Finding]
    comparison: Comparison
    suspects: list[Finding] = field(default_factory=list)
    unrecovered: list[Finding] = field(default_factory=list)  # open failures, as first found
    failing_since: datetime.date | None = None

    @property
    def headline(self) -> str:
        """The verdict for a person: a pass with an open failure must not look green."""
        return "still failing" if self.failing_since and self.verdict != FAIL else self.verdict

    def raise_if_failed(self) -> None:
        if self.verdict == FAIL:
            raise RunError(f"The gate failed. {self.reason}")


class _Test(NamedTuple):
    finding: Finding
    result: Worsening
    least: float  # the smallest effect that counts
    slice_clusters: int = 0

    def has_evidence(self, min_rows: int) -> bool:
        """In a slice that is large enough, a test may cover only a part, such as its new rows."""
        own = self.result.clusters
        return own >= min_rows or (own >= _FEWEST_IN_A_PART and self.slice_clusters >= min_rows)

    @property
    def matters(self) -> bool:
        return self.result.by > 0 and self.result.by * self.result.share >= self.least


def decide(
    comparison: Comparison,
    rules: GateRules,
    views: Sequence[SliceView] = (),
    oldest: Comparison | None = None,
    open_findings: Sequence[Finding] = (),
    watched: Sequence[Watched] = (),
) -> Decision:
    """`oldest` is against the oldest accepted nights; `open_findings` are of an open failure."""
    tests = list(_tests(comparison, oldest, rules))
    tests += [_Test(*test) for each in watched for test in watched_tests(each, rules)]
    regressions, suspects = _judge(
        tests, rules, len(comparison.slices), {each.key for each in open_findings}
    )
    regressions += [found for floor in rules.floors for found in below_floor(floor, views)]
    failed = {(each.dimension, each.value) for each in regressions}
    suspects = [each for each in suspects if (each.dimension, each.value) not in failed]
    too_small = [
        Finding(change.dimension, change.value, "size", _why_too_small(change, rules))
        for change in comparison.slices
        if change.clusters < rules.min_rows
        and (change.dimension, change.value) not in failed
        and (matched(change.ours) or matched(change.theirs))
    ]
    too_small += _too_few_values(watched, rules, {each.key[:2] for each in too_small} | failed)
    unrecovered = _unrecovered(
        open_findings, tests, too_small, {each.measure.name for each in watched}
    )
    suspects += [
        replace(each, reason=f"it has not clearly recovered since {each.reason}")
        for each in unrecovered
        if (each.dimension, each.value) not in failed
    ]
    verdict, reason = _verdict(comparison, rules, regressions, suspects, too_small)
    return Decision(verdict, reason, regressions, too_small, comparison, suspects, unrecovered)


def _too_few_values(
    watched: Sequence[Watched], rules: GateRules, known: Collection[object]
) -> list[Finding]:
    return [
        Finding(
            change.dimension,
            change.value,
            "size",
            f"{counted(change.clusters, 'distinct reference')} with a value of {name} in both "
            f"runs, and {rules.min_rows} are needed",
            signal=name,
        )
        for name, changes in ((each.measure.name, each.comparison.slices) for each in watched)
        for change in changes
        if change.clusters < rules.min_rows and (change.dimension, change.value) not in known
    ]


def _tests(comparison: Comparison, oldest: Comparison | None, rules: GateRules) -> Iterator[_Test]:
    def least(name: str) -> float:
        special = {"volume": 1 - rules.min_volume, UNMATCHED: _LARGE * rules.min_rate_effect}
        return special.get(name, rules.min_rate_effect if name in _RATES else rules.min_effect)

    def of_slice(change: Change, name: str, result: Worsening) -> _Test:
        reason = describe(change, name, result, comparison.splits)
        return _Test(
            Finding(change.dimension, change.value, name, reason, by=result.by),
            result,
            least(name),
            change.clusters,
        )

    for change in comparison.slices:
        yield from (of_slice(change, name, result) for name, result in change.worsening.items())
    for change in oldest.slices if oldest else ():
        if results := [change.worsening[n] for n in ("mean", "new") if n in change.worsening]:
            yield of_slice(change, "slide", max(results, key=lambda each: each.clusters))
    for question in comparison.questions:
        for name, result in question.worsening.items():
            reason = describe_question(question, name, result)
            finding = Finding(
                OVERALL, OVERALL, name, reason, None, result.by, question.reference_hash
            )
            yield _Test(finding, result, least(name))


def _judge(
    tests: Sequence[_Test], rules: GateRules, slices: int, open_keys: set[tuple[object, ...]]
) -> tuple[list[Finding], list[Finding]]:
    """The regressions and the suspects, each with the plainest first."""
    family = [test for test in tests if test.has_evidence(rules.min_rows)]
    corrected = holm([test.result.p_value for test in family], _weights(family))
    p_values = {test.finding.key: p for test, p in zip(family, corrected, strict=True)}
    regressions, suspects = [], []
    for test in tests:
        finding = replace(test.finding, p_value=p_values.get(test.finding.key))
        is_open = finding.key in open_keys and test.result.p_value <= _STILL_FAILING
        is_sure = finding.p_value is not None and (finding.p_value <= ALPHA or is_open)
        # The headline is quality, which has tests of its own, plus the mix, which is no failure.
        if test.matters and is_sure and finding.test != "headline":
            regressions.append(finding)
        elif (test.matters and is_sure) or _is_suspect(test, rules, slices):
            suspects.append(finding)
    return sorted(regressions, key=_plainest_first), sorted(suspects, key=_plainest_first)


def _weights(family: Sequence[_Test]) -> list[float]:
    """The whole run keeps a fixed share of the error budget, so many slices cannot blunt it."""
    kinds = [(t.finding.dimension == OVERALL, 2 if t.finding.test in _MAIN else 1) for t in family]
    totals = {whole: sum(w for own, w in kinds if own == whole) for whole in (True, False)}
    shares = {True: _WHOLE_RUN_SHARE, False: 1 - _WHOLE_RUN_SHARE}
    return [shares[whole] * weight / totals[whole] for whole, weight in kinds]


def _is_suspect(test: _Test, rules: GateRules, slices: int) -> bool:
    name, result = test.finding.test, test.result
    doubt = _DOUBT if name == "mean" and not test.finding.signal else _DOUBT / 3
    if result.clusters < _FEWEST_IN_A_PART:
        doubt /= 30
    is_doubtful = result.p_value <= min(_MOST_DOUBT, doubt / slices)
    if name == "volume":
        is_low = result.by >= 1 - _LOW_VOLUME * rules.min_volume and rules.min_volume > 0
        return result.clusters >= rules.min_rows and (test.matters or (is_low and is_doubtful))
    if name == "tail" or not test.matters or result.by < _LARGE * test.least:
        return False
    if name.startswith("question"):
        return result.by * result.share >= _LARGE * test.least and is_doubtful
    return is_doubtful or name == "headline"


def _unrecovered(
    open_findings: Sequence[Finding],
    tests: Sequence[_Test],
    too_small: Sequence[Finding],
    watched: Collection[str],
) -> list[Finding]:
    """Those still nearer to their failure than to health, or with too few rows to tell."""
    now = {test.finding.key: test for test in tests}
    unknown = {(each.dimension, each.value, each.signal) for each in too_small}

    def stays(finding: Finding) -> bool:
        if (
            (test := now.get(finding.key))
            and test.matters
            and test.result.by >= (finding.by or 0) / 2
        ):
            return True
        is_unknown = any((*finding.key[:2], own) in unknown for own in (None, finding.signal))
        is_unwatched = finding.signal is not None and finding.signal not in watched
        return (is_unknown and finding.test != "volume") or is_unwatched

    return [each for each in open_findings if each.test != "floor" and stays(each)]


def _plainest_first(finding: Finding) -> tuple[bool, int, int, float]:
    names_no_part = finding.dimension == OVERALL and finding.reference_hash is None
    rank = _ORDER.index(finding.test) if finding.test in _ORDER else len(_ORDER)
    return names_no_part, finding.dimension.count(","), rank, -(finding.by or 0)


def _verdict(
    comparison: Comparison,
    rules: GateRules,
    regressions: list[Finding],
    suspects: list[Finding],
    too_small: list[Finding],
) -> tuple[str, str]:
    whole = next((each for each in too_small if each.dimension == OVERALL), None)
    is_strict = rules.on_inconclusive == "fail"
    if regressions:
        others = len(
            {(each.dimension, each.value) for each in regressions[1:]}
            - {(OVERALL, OVERALL), regressions[0].key[:2]}
        )
        more = f", and {counted(others, 'more slice')} got worse" if others else ""
        return FAIL, f"{_sentence(regressions[0])}{more}."
    if comparison.against is None:
        return (
            FAIL if is_strict else INCONCLUSIVE,
            comparison.note or "There is nothing to compare with.",
        )
    doubt = (
        f"{_sentence(suspects[0])}. That is not a failure yet, but someone should look."
        if suspects
        else ""
    )
    if whole:
        verdict = FAIL if is_strict else SUSPECT if suspects else INCONCLUSIVE
        return verdict, f"The run is too small to tell: it has {whole.reason}. {doubt}".strip()
    small = f"; {counted(len(too_small), 'slice')} had too few rows to tell" if too_small else ""
    verdict = FAIL if too_small and is_strict else SUSPECT if suspects else PASS
    return verdict, doubt or f"No slice is measurably worse than in {comparison.against}{small}."


def _sentence(finding: Finding) -> str:
    return f"For {label(finding.dimension, finding.value)}, {finding.reason}"


def _why_too_small(change: Change, rules: GateRules) -> str:
    if not (change.ours.rows and change.theirs.rows):
        return f"no rows in {'the earlier' if change.ours.rows else 'this'} run"
    references = counted(change.clusters, "distinct reference")
    return f"{references} with a score, and {rules.min_rows} are needed"
