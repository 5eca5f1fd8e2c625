"""From sums to findings: every test on every slice, under one error budget."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from bertscore_udf.config import GateRules
from bertscore_udf.gate import wording
from bertscore_udf.gate.findings import Finding
from bertscore_udf.gate.tests import ANSWERS, OF_THE_METRIC, Test, least_effect, scale_of, tests_of
from bertscore_udf.stats.comparison import compared_questions, direction, side_by_side
from bertscore_udf.stats.count_tests import more_faults, with_lost_answers
from bertscore_udf.stats.significance import ALPHA, Result
from bertscore_udf.stats.slices import WHOLE_RUN, Slice
from bertscore_udf.stats.sums import RunSums, SliceSums
from bertscore_udf.stats.terms import NO_ANSWER, TAIL_SHARE, UNSCORED_ROWS

RENAMED, FAULTS, F1_ALONE = "renamed", "faults", "f1_alone"
HARMLESS = (RENAMED, FAULTS, F1_ALONE)  # a night that is suspect only for these is accepted
_LARGE = 5  # times the least effect
_FEWEST = 5  # questions, for a test of scores
# Of the error budget. The whole run's share is fixed, so that many slices cannot blunt its tests.
_WHOLE_RUN, _SMALL_SLICES, _SCORE_TESTS = 1 / 3, 0.1, 0.6
# Scores and faults together are suspect within a margin of the budget, and fail at a sixth of it.
_MARGIN, _TOGETHER = 1.3, 6
_SUSPECT_P, _WHOLE_RUN_SUSPECT_P = 0.09, 0.1  # the first is shared out over the slices
_LOW_VOLUME = 3  # times min_volume


class Findings(NamedTuple):
    regressions: list[Finding]
    suspects: list[Finding]
    too_small: list[Finding]


class Tested(NamedTuple):
    test: Test
    run: RunSums
    sums: SliceSums
    result: Result
    least: float
    share: float  # of the slice's error budget

    def matters(self, result: Result, times: float = 1) -> bool:
        is_large = self.test.of == "volume" or result.effect >= times * self.least
        return is_large and result.effect > 0 and result.effect * result.share >= self.least

    def finding(self, p_value: float | None = None) -> Finding:
        name, is_watched = self.run.measure.name.removeprefix("plain_"), self.run.is_watched
        reason = self.test.words(self.run, self.sums, self.result)
        return replace(
            Finding.of(self.sums.slice, self.test.name, reason),
            p_value=p_value,
            effect=self.result.effect,
            least=self.least,
            questions=questions_for(self.test, self.sums),
            metric=name if self.test.of == "score" and not is_watched else None,
            signal=name if is_watched else None,
            question=self.result.question,
        )


def judge(runs: Sequence[RunSums], rules: GateRules) -> Findings:
    """Takes the sums of the gate's metric, and then those of each watched signal."""
    if runs[0].against is None:
        return Findings([], [], [])
    regressions, together, suspects = (list[Finding]() for _ in range(3))
    for run in runs:
        shares = _slice_shares(run, rules)
        for each in (each for sums in run.slices.values() for each in run_tests(run, sums, rules)):
            share = shares[each.sums.slice] * each.share / len(runs)
            if _fails(each, each.result, share, rules):
                regressions.append(each.finding(each.result.p_value / share))
            elif both := _with_faults(each, runs[0], share, rules):
                (suspects if both.p_value is None else together).append(both)
            elif _is_suspect(each, rules):
                suspects.append(each.finding())
    failed = {each.slice for each in regressions}
    regressions += {
        each.slice: each for each in together[::-1] if each.slice not in failed
    }.values()
    failed |= {each.slice for each in together}
    of_the_mean = {each.slice for each in regressions if each.test == "mean"}
    regressions = [f for f in regressions if f.test != ANSWERS.name or f.slice not in of_the_mean]
    order = [test.name for test in OF_THE_METRIC]

    def plainest_first(found: Finding) -> tuple[bool, int, int, float]:
        rank = [*order, found.test].index("mean" if found.test == "rate" else found.test)
        names_no_part = found.slice == WHOLE_RUN and found.question is None
        return names_no_part, len(found.keys), rank, -found.effect

    suspects = [*sorted(dict.fromkeys(suspects), key=plainest_first), *_renamed(runs[0])]
    too_small = {each.slice: each for run in reversed(runs) for each in _too_small(run, rules)}
    return Findings(
        sorted(regressions, key=plainest_first),
        [each for each in suspects if each.slice not in failed],
        [each for each in too_small.values() if each.slice not in failed],
    )


def falls_of_f1(correct: RunSums, f1: RunSums, rules: GateRules) -> list[Finding]:
    """F1 follows an answer's length, so its fall alone is no failure. Someone should look."""
    fallen = dict.fromkeys(each.slice for each in judge([f1], rules).regressions if each.metric)
    return [
        Finding.of(
            where,
            F1_ALONE if direction(correct.slices[where]) >= 0 else "f1",
            side_by_side(correct.slices[where], f1.slices[where]),
        )
        for where in sorted(fallen, key=lambda each: each != WHOLE_RUN)
        if where in correct.slices
    ]


def run_tests(run: RunSums, sums: SliceSums, rules: GateRules) -> Iterator[Tested]:
    """Only the tests of scores share out what others leave, so a fault takes from no test."""
    found = ((test, test.run(sums) or ()) for test in tests_of(run))
    results = [(test, [own] if isinstance(own, Result) else own) for test, own in found if own]
    of_scores = sum(test.share for test, _ in results if test.of == "score" and test != ANSWERS)
    for test, own in results:
        share = test.share * (_SCORE_TESTS / of_scores if test.of == "score" and test.share else 1)
        for result in own:
            yield Tested(test, run, sums, result, least_effect(test, run, rules), share / len(own))


def questions_for(test: Test, sums: SliceSums) -> int:
    return compared_questions(sums) if test.of == "score" else sums.asked


def _slice_shares(run: RunSums, rules: GateRules) -> dict[Slice, float]:
    slices = [each for each in run.slices.values() if each.whole]
    large = sum(not _is_small(each, rules) for each in slices)
    shares = {
        each.slice: _SMALL_SLICES / (len(slices) - large)
        if _is_small(each, rules)
        else (1 - _WHOLE_RUN) / large
        for each in slices
    }
    return shares | {WHOLE_RUN: _WHOLE_RUN if large else 1 - _SMALL_SLICES}


def _is_small(sums: SliceSums, rules: GateRules) -> bool:
    terms = sums.terms
    return terms.questions_earlier < rules.min_rows or 0 < terms.questions_current < rules.min_rows


def _fails(each: Tested, result: Result, share: float, rules: GateRules) -> bool:
    """Few questions are no excuse, but then the effect must be large and the evidence clear."""
    if result.questions < {"score": _FEWEST, "volume": rules.min_rows}.get(each.test.of, 0):
        return False
    is_small = _is_small(each.sums, rules) and each.test.of != "volume"
    budget = ALPHA * (min(share, _SMALL_SLICES * each.share) if is_small else share)
    return each.matters(result, _LARGE if is_small else 1) and result.p_value < budget


def _with_faults(each: Tested, main: RunSums, share: float, rules: GateRules) -> Finding | None:
    """Worse is never better: rows that turn into faults must not take their evidence with them."""
    kind, sums = (
        "rate" if each.run.measure.kind == "flag" else "score",
        main.slices.get(each.sums.slice),
    )
    if each.test.of != kind or sums is None or each.result.question:
        return None
    scale = scale_of(each.run) / (TAIL_SHARE if each.test.name == "tail" else 1)
    sees_empty = each.test.name == "mean" and not each.run.is_watched
    both = with_lost_answers(each.result, sums, UNSCORED_ROWS if sees_empty else NO_ANSWER, scale)
    if both == each.result or not _fails(each, both, _MARGIN * share, rules):
        return None
    rise = more_faults(sums, NO_ANSWER) or both
    found = Finding.of(sums.slice, FAULTS, wording.rate(NO_ANSWER, main, sums, rise))
    if has_fallen := each.matters(each.result) and each.result.p_value <= ALPHA:
        found = replace(each.finding(), reason=f"{each.finding().reason}, and {found.reason}")
    # That p-value is a bound, which healthy nights reach too often to fail on.
    is_sure = _fails(each, both, share / _TOGETHER, rules)
    if is_sure and (has_fallen or rise.effect >= rules.min_rate_effect):
        p_value = _TOGETHER * both.p_value / share
        return replace(each.finding(p_value), effect=both.effect, reason=found.reason)
    return found


def _is_suspect(each: Tested, rules: GateRules) -> bool:
    name, result = each.test.name, each.result
    is_main = name == "mean" and not each.run.is_watched and 2 * result.questions > each.sums.asked
    bound = _SUSPECT_P / (1 if is_main else 10) / (10 if result.questions < _FEWEST else 1)
    is_whole = is_main and not each.sums.whole and result.questions >= _FEWEST
    is_doubtful = result.p_value <= (
        _WHOLE_RUN_SUSPECT_P if is_whole else bound / len(each.run.slices)
    )
    if name == "volume":
        is_low = rules.min_volume > 0 and result.effect >= 1 - _LOW_VOLUME * rules.min_volume
        is_large = result.questions >= rules.min_rows
        return is_large and (each.matters(result) or (is_low and is_doubtful))
    if name == "tail" or not each.matters(result):
        return False
    effect = result.effect * (result.share if result.question else 1)
    return effect >= _LARGE * each.least and (
        is_doubtful or (name == "headline" and result.p_value <= ALPHA / 10)
    )


def _renamed(run: RunSums) -> Iterator[Finding]:
    """A slice that was a whole night, such as its day or its model, is no loss."""
    for each in run.slices.values():
        is_a_part = each.whole and each.earlier.matched < each.whole.earlier.matched
        if each.is_renamed and is_a_part and each.earlier.smallest_night:
            reason = f"it is gone, and no value of {each.slice.dimension} is as it was"
            yield Finding.of(each.slice, RENAMED, reason)


def _too_small(run: RunSums, rules: GateRules) -> Iterator[Finding]:
    signal = run.measure.name if run.is_watched else None
    for each in run.slices.values():
        questions = compared_questions(each)
        if questions < rules.min_rows and (each.current.matched or each.earlier.matched or signal):
            with_value = f"a value of {signal} in both runs" if signal else "a score"
            reason = f"{wording.counted(questions, 'question')} with {with_value}"
            reason += f", and {rules.min_rows} are needed"
            if not (each.current.rows and each.earlier.rows):
                reason = f"no rows in {'the earlier' if each.current.rows else 'this'} run"
            yield replace(Finding.of(each.slice, "size", reason), signal=signal)
