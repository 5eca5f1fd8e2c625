"""Whether a night shows that an open failure has recovered. Without evidence it stays open."""

from dataclasses import replace

from bertscore_udf.config import GateRules
from bertscore_udf.gate.findings import Finding
from bertscore_udf.gate.floors import FLOORS
from bertscore_udf.gate.regressions import questions_for, run_tests
from bertscore_udf.gate.tests import tests_of
from bertscore_udf.stats.sums import RunSums, Side, SliceSums
from bertscore_udf.stats.terms import NO_ANSWER, Terms

_MIN_QUESTIONS = 30  # or half of those that the failure had. Looser rules must not lower it.
_STILL_FAILING_P = 0.01  # an open failure is expected, so its p-value needs no correction


def still_open(failure: Finding, run: RunSums, rules: GateRules) -> Finding | None:
    """None if it has recovered: by half, or to under the least effect that it was found with."""

    def unchecked(why: str) -> Finding:
        return replace(failure, unchecked=why)

    if run.against is None and failure.test not in FLOORS:
        return unchecked("no accepted run is left to compare with")
    if failure.dimension not in {where.dimension for where in run.slices}:
        return unchecked(f"not both sides are sliced by {failure.dimension}")
    sums = run.slices.get(failure.slice) or SliceSums(failure.slice, Side(), Side(), Terms())
    if failure.test == "volume" and not (sums.earlier.smallest_night and sums.current.matched):
        return failure if sums.earlier.smallest_night else None
    needed = min(_MIN_QUESTIONS, (failure.questions + 1) // 2 or rules.min_rows)
    if failure.test in FLOORS:
        score = getattr(sums.current, FLOORS[failure.test][0])
        if score is None or sums.current.scored < min(needed, failure.questions):
            return unchecked("it has too few rows with a score")
        return failure if score < failure.least else None

    test = next(test for test in tests_of(run) if test.name == failure.test)
    if failure.test != "volume" and questions_for(test, sums) < needed:
        lack = "too few questions on both sides" if sums.asked else "no rows"
        return unchecked(f"it has {lack}")
    if failure.test == "slide" and sums.oldest is None:
        return unchecked("the oldest accepted nights are gone")
    names = {failure.test, "mean"} if failure.test == "answers" else {failure.test}
    results = [
        outcome.result
        for outcome in run_tests(run, sums, rules)
        if outcome.test.name in names and outcome.result.question == failure.question
    ]
    was_asked = any(busy.hash == failure.question and busy.earlier.rows for busy in sums.busiest)
    if was_asked and not results:
        return unchecked("that question has no answer in this run")
    for result in results:
        # The rows that fell may be among those that have no answer now.
        lost = sums.current.rate(NO_ANSWER) - sums.earlier.rate(NO_ANSWER)
        effect = result.effect + (max(0.0, lost) if test.kind == "score" else 0)
        persists = effect >= failure.effect / 2 or result.p_value <= _STILL_FAILING_P
        if persists and effect > 0 and effect * result.share >= failure.least:
            return failure
    return None
