"""Tests for a fall in scores. Together they see every answer of both sides."""

from math import sqrt

from bertscore_udf.stats.significance import Estimate, Result, difference, mean_of
from bertscore_udf.stats.sums import Question, SliceSums
from bertscore_udf.stats.terms import EMPTY, SIDES, TIE

CURRENT, EARLIER = ("shared_current", "new"), ("shared_earlier", "gone")
_FEWEST = 10  # questions or degrees of freedom to estimate a variance from
# One question's score has heavy tails, and its change from night to night heavier ones still.
_SCORE_DEGREES, _CHANGE_DEGREES = 10, 5


def lower_mean(sums: SliceSums) -> Result | None:
    """Paired, on the shared questions. If there are none, Welch's test. An empty answer is a 0."""
    now, before, steps = (sums.of(f"scored_{name}") for name in (*SIDES, "step"))
    if paired := mean_of(steps):
        return _fall(paired, steps.n)
    estimate = difference(mean_of(now), mean_of(before))
    return estimate and _fall(estimate, min(now.n, before.n))


def lower_answers(sums: SliceSums) -> Result | None:
    """The same without empty answers, whose variance could hide a fall of the others."""
    if not (sums.current.count(EMPTY) or sums.earlier.count(EMPTY)):
        return None
    steps = sums.of("step")
    return _fall(paired, steps.n) if (paired := mean_of(steps)) else _unpaired(sums)


def lower_new_questions(sums: SliceSums) -> Result | None:
    return _unpaired(sums) if sums["step_n"] > 1 else None


def lower_at_this_traffic(sums: SliceSums) -> Result | None:
    """The mean of rows, less what the earlier side would have scored on the same traffic."""
    current, rows, peers = sums.of(*CURRENT), sums.total("rows", *CURRENT), _peers(sums)
    questions = min(current.n, sums.of(*EARLIER).n)
    # Without repeats, and with all questions or none shared, this would be a test above again.
    if questions < 2 or not (rows > current.n or (sums["step_n"] and sums["new_n"])):
        return None
    new_share = sums["new_rows"] / sums.total("rows", *peers)
    total = sums["weighted_step"] + sums["new_sum"] - new_share * sums.total("sum", *peers)
    new_weights = sums["new_rows2"] + sums.total("rows2", *peers) * new_share**2
    variance = (
        _between_nights(sums) * sums["shared_current_rows2"]
        + _within(sums) * sums["weighted_inverse_rows"]
        + (_between_questions(sums) + current.variance) / 2 * new_weights
    )
    effective_questions = rows**2 / sums.total("rows2", *CURRENT)
    degrees = min(current.n - 1, max(_CHANGE_DEGREES, effective_questions / 4))
    return _fall(Estimate(total / rows, sqrt(variance) / rows, degrees), questions)


def lower_headline(sums: SliceSums) -> Result | None:
    """The plain mean of rows, which a change in the mix of questions moves too."""
    if (questions := min(sums.of(*side).n for side in (CURRENT, EARLIER))) < 2:
        return None
    means, variance = [], 0.0
    for side, names in (("current", CURRENT), ("earlier", EARLIER)):
        rows = sums.total("rows", *names)
        means.append(sums.total("sum", *names) / rows)
        variance += max(0.0, sums[f"squares_{side}"] / rows - means[-1] ** 2) / rows
        for name, common in zip(names, (_between_nights, _between_questions), strict=True):
            variance += common(sums) * (sums[f"{name}_rows2"] - sums[f"{name}_rows"]) / rows**2
    return _fall(Estimate(means[0] - means[1], sqrt(variance), questions - 1), questions)


def lower_question(sums: SliceSums, question: Question) -> Result | None:
    n, m, peers = question["answers_current"], question["answers_earlier"], sums.of(*EARLIER)
    if not n or peers.n < 2:
        return None
    before, variance, degrees = peers.mean, _between_questions(sums), _SCORE_DEGREES
    if m:
        before, degrees = question["sum_earlier"] / m, _CHANGE_DEGREES
        variance = _between_nights(sums) + _within(sums) * (1 / n + 1 / m)
    estimate = Estimate(question["sum_current"] / n - before, sqrt(variance), degrees)
    return _fall(estimate, peers.n, n / sums.total("rows", *CURRENT))


def _unpaired(sums: SliceSums) -> Result | None:
    new, peers = sums.of("new"), sums.of(*_peers(sums))
    estimate = difference(mean_of(new), mean_of(peers))
    return estimate and _fall(estimate, min(new.n, peers.n), new.n / sums.of(*CURRENT).n)


def _peers(sums: SliceSums) -> tuple[str, ...]:
    """What new questions are held against: those that have gone are the most like them."""
    return ("gone",) if sums["gone_n"] >= max(_FEWEST, sums["new_n"] / 2) else EARLIER


def _within(sums: SliceSums) -> float:
    """The variance among one night's rows of one question."""
    degrees = sums["within_freedom"]
    return max(0.0, sums["within"]) / degrees if degrees >= _FEWEST else 0.0


def _between_nights(sums: SliceSums) -> float:
    """The variance of a question's change that more rows would not average away."""
    if (steps := sums.of("step")).n < _FEWEST:
        return 2 * _between_questions(sums)
    return max(0.0, steps.variance - _within(sums) * sums["inverse_rows"] / steps.n)


def _between_questions(sums: SliceSums) -> float:
    return sums.of(*EARLIER).variance


def _fall(estimate: Estimate, questions: int, share: float = 1.0) -> Result:
    estimate = estimate._replace(value=0.0) if abs(estimate.value) < TIE / 10 else estimate
    return Result(-estimate.value, estimate.p_below_zero, questions, share)
