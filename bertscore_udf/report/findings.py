"""A verdict's findings, each told once."""

from math import inf

from bertscore_udf.gate.findings import Finding
from bertscore_udf.gate.verdict import Verdict
from bertscore_udf.stats.comparison import Change
from bertscore_udf.stats.slices import WHOLE_RUN, Slice

WORSE, SUSPECT, SMALL, STEADY = "worse", "suspect", "too few rows", "no clear drop"


def distinct_findings(verdict: Verdict) -> list[Finding]:
    """Several tests see one fall of a slice's scores. The first is the plainest."""
    found: dict[object, Finding] = {}
    for each in (*verdict.regressions, *verdict.still_open, *verdict.suspects):
        found.setdefault((each.slice, each.metric or each.signal or each.test, each.question), each)
    return list(found.values())


def states_of(verdict: Verdict) -> dict[Slice, str]:
    """In the order of the findings."""
    found: dict[Slice, str] = {}
    for state, findings in (
        (WORSE, (*verdict.regressions, *verdict.still_open)),
        (SUSPECT, verdict.suspects),
        (SMALL, verdict.inconclusive),
    ):
        for each in findings:
            found.setdefault(each.slice, state)
    return found


def slice_lines(verdict: Verdict) -> list[tuple[Change, str]]:
    """The whole run, and then the worst first."""
    states = states_of(verdict)

    def order(line: tuple[Change, str]) -> tuple[bool, bool, bool, float]:
        change, state = line
        # By the interval's upper end, so that a small slice's noise does not lead.
        upper = change.interval[1] if change.interval else inf
        return change.dimension != WHOLE_RUN.dimension, state != WORSE, state != SUSPECT, upper

    changes = verdict.comparison.slices
    return sorted(((c, states.get(Slice(c.dimension, c.keys), STEADY)) for c in changes), key=order)
