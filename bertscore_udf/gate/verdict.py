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
from bertscore_udf.gate.wording import counted
from bertscore_udf.stats.comparison import Comparison
from bertscore_udf.stats.slices import WHOLE_RUN, label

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
    found: Findings,
    still_open: Sequence[Finding],
    rules: GateRules,
) -> Verdict:
    since = min(
        (each.since for each in (*found.regressions, *still_open) if each.since), default=None
    )
    if found.regressions or still_open:
        verdict, reason = FAIL, _why_it_fails(found.regressions, still_open, since)
    else:
        verdict, reason = _without_a_failure(comparison, found, rules)
    if comparison.disagreement and "F1 " not in reason:
        reason = f"{reason} {comparison.disagreement}"
    elif rules.metric is None and comparison.against and not comparison.metric.endswith(CORRECT):
        reason = f"{reason} This goes by F1, as not both sides have `correct`, measured alike."
    if edited := comparison.edited_rows:
        reason = (
            f"{reason} Set apart, as their golden answers were edited: {counted(edited, 'row')}."
        )
    return Verdict(verdict, reason, comparison, earlier, *found, list(still_open), since)


def _why_it_fails(
    regressions: Sequence[Finding], still_open: Sequence[Finding], since: datetime.date | None
) -> str:
    sentences = []
    if regressions:
        others = len({each.slice for each in regressions} - {WHOLE_RUN, regressions[0].slice})
        more = f", and {counted(others, 'more slice')} got worse" if others else ""
        sentences.append(f"For {_clause(regressions[0])}{more}.")
        sentences += [f"Failing since {since}."] if since else []
    shown = (each for each in still_open if each.unchecked or not regressions)
    if first := next(shown, None):
        state = f"It cannot be checked, as {first.unchecked}" if first.unchecked else ""
        sentences.append(f"Still open since {first.since}: for {_clause(first)}.")
        sentences.append(f"{state or 'It has not recovered'}.")
    return " ".join(sentences)


def _without_a_failure(
    comparison: Comparison, found: Findings, rules: GateRules
) -> tuple[str, str]:
    _, suspects, too_small = found
    unsure = FAIL if rules.on_inconclusive == "fail" else None
    if comparison.against is None:
        return unsure or INCONCLUSIVE, comparison.note or "There is nothing to compare with."
    sentences = []
    for each in (each for each in suspects[:1] if each.test != RENAMED):
        if each.test not in (F1_ALONE, "f1"):
            sentences.append(
                f"For {_clause(each)}. That is not a failure yet, but someone should look."
            )
        else:
            where = "" if each.slice == WHOLE_RUN else f"For {label(each.dimension, each.value)}: "
            sentences.append(f"{where}{each.reason}")
    if lost := [label(each.dimension, each.value) for each in suspects if each.test == RENAMED]:
        sentences.append(f"These slices are gone, perhaps renamed: {listing(lost, 10)}.")
    doubt = " ".join(sentences)
    if whole := next((each for each in too_small if each.slice == WHOLE_RUN), None):
        verdict = unsure or (SUSPECT if suspects else INCONCLUSIVE)
        return verdict, f"The run is too small to tell: it has {whole.reason}. {doubt}".strip()
    small = f"; {counted(len(too_small), 'slice')} had too few rows to tell" if too_small else ""
    verdict = (too_small and unsure) or (SUSPECT if suspects else PASS)
    return verdict, doubt or f"No slice is measurably worse than in {comparison.against}{small}."


def _clause(finding: Finding) -> str:
    return f"{label(finding.dimension, finding.value)}, {finding.reason}"
