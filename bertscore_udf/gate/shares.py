"""Whether the share of right answers fell, where both sides have labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from bertscore_udf.config import GateRules
from bertscore_udf.gate.findings import Finding
from bertscore_udf.gate.regressions import Findings
from bertscore_udf.stats.significance import ALPHA, Estimate
from bertscore_udf.stats.slices import WHOLE_RUN, Only, Slice

BY_PEOPLE, BY_A_JUDGE = "share", "judged_share"
SHARE_TESTS = (BY_PEOPLE, BY_A_JUDGE)
_CLEAR = 0.01  # for the whole run, and again for all slices together
_ENOUGH = 30  # labels, or half of those that the failure had


class ShareChange(NamedTuple):
    earlier: float
    current: float
    labels: int  # on the side with fewer
    worst: Estimate  # of the change, by what the rows without a label may hold
    best: Estimate


class ShareChanges(NamedTuple):
    test: str
    against: str
    source: str
    slices: Mapping[Slice, ShareChange]
    teams: Sequence[Only] = ()  # that have accepted a change since those labels

    def is_accepted(self, where: Slice) -> bool:
        """Whether it may hold such a team's rows."""
        values = dict(where.parts)
        return any(values.get(column, value) == value for column, value in self.teams)


def falls_of_share(found: ShareChanges, rules: GateRules) -> Findings:
    regressions, suspects = list[Finding](), list[Finding]()
    for where, own in found.slices.items():
        tests = 1 if where == WHOLE_RUN else len(found.slices) - 1
        p_value, effect = own.best.p_below_zero * tests, own.earlier - own.current
        if effect >= rules.min_effect and p_value < ALPHA / 2 and not found.is_accepted(where):
            reason = (
                f"the share of right answers fell from {own.earlier:.0%} in {found.against} to "
                f"{own.current:.0%}, {found.source}"
            )
            finding = replace(
                Finding.of(where, found.test, reason),
                p_value=p_value,
                effect=effect,
                least=rules.min_effect,
                questions=own.labels,
            )
            (regressions if p_value < _CLEAR else suspects).append(finding)
    regressions.sort(key=lambda each: (each.slice == WHOLE_RUN, len(each.keys), -each.effect))
    return Findings(regressions, suspects, [])


def share_still_open(failure: Finding, changes: Sequence[ShareChanges]) -> Finding | None:
    """Scores did not show the failure, so only labels can close it."""
    found = next((each for each in changes if each.test == failure.test), None)
    if found and found.is_accepted(failure.slice):
        return None
    own = found.slices.get(failure.slice) if found else None
    if own is None or own.labels < min(_ENOUGH, failure.questions / 2):
        return replace(failure, unchecked="it has too few labels of that kind")
    return failure if -own.worst.value >= failure.effect / 2 else None
