"""A night's verdict."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, field

from bertscore_udf.analysis.nights import AcceptedNight
from bertscore_udf.config import CORRECT, GateRules
from bertscore_udf.display import Displayed
from bertscore_udf.errors import RunError, listing
from bertscore_udf.gate.findings import Finding
from bertscore_udf.gate.regressions import F1_ALONE, RENAMED, Findings
from bertscore_udf.gate.wording import LESS_OFTEN_RIGHT, counted
from bertscore_udf.stats.comparison import Comparison
from bertscore_udf.stats.slices import WHOLE_RUN

PASS, SUSPECT, FAIL, INCONCLUSIVE = "pass", "suspect", "fail", "inconclusive"


@dataclass(frozen=True)
class Verdict(Displayed):
    verdict: str
    reason: str
    comparison: Comparison
    earlier: Sequence[AcceptedNight] = ()  # what it was compared with
    regressions: list[Finding] = field(default_factory=list)
    suspects: list[Finding] = field(default_factory=list)
    inconclusive: list[Finding] = field(default_factory=list)
    still_open: list[Finding] = field(default_factory=list)  # as an earlier verdict found them
    failing_since: datetime.date | None = None

    def raise_if_failed(self) -> None:
        if self.verdict == FAIL:
            raise RunError(f"The gate failed. {self.reason}")


def verdict_of(
    comparison: Comparison,
    earlier: Sequence[AcceptedNight],
    findings: Findings,
    still_open: Sequence[Finding],
    rules: GateRules,
) -> Verdict:
    failures = [*findings.regressions, *still_open]
    since = min((failure.since for failure in failures if failure.since), default=None)
    if failures:
        verdict, reason = FAIL, _why_it_fails(findings.regressions, still_open, since)
    else:
        verdict, reason = _without_a_failure(comparison, findings, rules)
    if comparison.disagreement and "F1 " not in reason:
        said_already = "Right less often than before. " if LESS_OFTEN_RIGHT in reason else ""
        scope = "Over all rows: " if failures else ""  # the failure may be one slice's
        reason += f" {scope}{comparison.disagreement.removeprefix(said_already)}"
    elif rules.metric is None and comparison.against and not comparison.metric.endswith(CORRECT):
        reason = f"{reason} This goes by F1, as not both sides have `correct`, measured alike."
    if edited := comparison.edited_rows:
        reason += f" Set apart, as their golden answers were edited: {counted(edited, 'row')}."
    return Verdict(verdict, reason, comparison, earlier, *findings, list(still_open), since)


def _why_it_fails(
    regressions: Sequence[Finding], still_open: Sequence[Finding], since: datetime.date | None
) -> str:
    sentences = []
    if regressions:
        others = len({finding.slice for finding in regressions} - {WHOLE_RUN, regressions[0].slice})
        more = f", and {counted(others, 'more slice')} got worse" if others else ""
        sentences.append(f"For {regressions[0].label}, {regressions[0].reason}{more}.")
        sentences += [f"Failing since {since}."] if since else []
    shown = (failure for failure in still_open if failure.unchecked or not regressions)
    if first := next(shown, None):
        state = f"It cannot be checked, as {first.unchecked}" if first.unchecked else ""
        sentences.append(f"Still open since {first.since}: for {first.label}, {first.reason}.")
        sentences.append(f"{state or 'It has not recovered'}.")
    return " ".join(sentences)


def _without_a_failure(
    comparison: Comparison, findings: Findings, rules: GateRules
) -> tuple[str, str]:
    _, suspects, too_small = findings
    unsure = FAIL if rules.on_inconclusive == "fail" else None
    if comparison.against is None:
        return unsure or INCONCLUSIVE, comparison.note or "There is nothing to compare with."
    sentences = []
    if suspects and suspects[0].test != RENAMED:
        sentences.append(_why_it_is_suspect(suspects[0]))
    lost = [gone.label for gone in suspects if gone.test == RENAMED]
    if lost:
        sentences.append(f"These slices are gone, perhaps renamed: {listing(lost, 10)}.")
    doubt = " ".join(sentences)
    if whole := next((small for small in too_small if small.slice == WHOLE_RUN), None):
        verdict = unsure or (SUSPECT if suspects else INCONCLUSIVE)
        return verdict, f"The run is too small to tell: it has {whole.reason}. {doubt}".strip()
    small = f"; {counted(len(too_small), 'slice')} had too few rows to tell" if too_small else ""
    verdict = (too_small and unsure) or (SUSPECT if suspects else PASS)
    return verdict, doubt or f"No slice is measurably worse than in {comparison.against}{small}."


def _why_it_is_suspect(finding: Finding) -> str:
    if finding.test not in (F1_ALONE, "f1"):
        advice = "That is not a failure yet, but someone should look."
        return f"For {finding.label}, {finding.reason}. {advice}"
    return finding.reason if finding.slice == WHOLE_RUN else f"For {finding}"
