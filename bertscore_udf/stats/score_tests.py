"""Tests for a fall in scores. Together they see every answer of both sides."""

from math import sqrt

from bertscore_udf.stats.significance import Estimate, Result, difference, mean_of
from bertscore_udf.stats.sums import Question, SliceSums
from bertscore_udf.stats.terms import EMPTY, TIE, AnswerGroup, AnswerTerms

_MIN_FOR_A_VARIANCE = 10  # questions or degrees of freedom
# Of Student's t. A question's score has heavy tails, and its change between nights heavier ones.
_SCORE_DEGREES, _CHANGE_DEGREES = 10, 5


def lower_mean(sums: SliceSums) -> Result | None:
    """Paired, on the shared questions. If there are none, Welch's test. An empty answer is a 0."""
    now, before, changes, _ = sums.terms.score
    if paired := mean_of(changes):
        return _fall(paired, changes.n)
    estimate = difference(mean_of(now), mean_of(before))
    return estimate and _fall(estimate, min(now.n, before.n))


def lower_answers(sums: SliceSums) -> Result | None:
    """The same without empty answers, whose variance could hide a fall of the others."""
    if not (sums.current.count(EMPTY) or sums.earlier.count(EMPTY)):
        return None
    answers = sums.terms.answers
    paired = mean_of(answers.change)
    return _fall(paired, answers.change.n) if paired else _unpaired(answers)


def lower_new_questions(sums: SliceSums) -> Result | None:
    """With under two shared questions, `lower_mean` is this test already."""
    answers = sums.terms.answers
    return _unpaired(answers) if answers.change.n > 1 else None


def lower_at_this_traffic(sums: SliceSums) -> Result | None:
    """The mean of rows, less what the earlier side would have scored on the same traffic."""
    answers = sums.terms.answers
    current, new, peers = answers.current, answers.new, _peers_of_new(answers)
    questions, rows = min(current.means.n, answers.earlier.means.n), current.rows
    # Without repeats, and with all questions or none shared, this would repeat a test above.
    if questions < 2 or not (rows > current.means.n or (answers.change.n and new.means.n)):
        return None
    peer_weight = new.rows / peers.rows
    total = answers.weighted_change + new.total - peer_weight * peers.total
    new_weights = new.rows_squared + peers.rows_squared * peer_weight**2
    variance = (
        _variance_between_nights(answers) * answers.shared_current.rows_squared
        + _variance_within_questions(answers) * answers.weighted_inverse_rows
        + (answers.earlier.means.variance + current.means.variance) / 2 * new_weights
    )
    effective_questions = rows**2 / current.rows_squared
    degrees = min(current.means.n - 1, max(_CHANGE_DEGREES, effective_questions / 4))
    return _fall(Estimate(total / rows, sqrt(variance) / rows, degrees), questions)


def lower_headline(sums: SliceSums) -> Result | None:
    """The mean of all rows of the whole run, which a change in the mix of questions moves too."""
    answers = sums.terms.answers
    questions = min(answers.current.means.n, answers.earlier.means.n)
    if questions < 2 or sums.whole:
        return None
    between_nights = _variance_between_nights(answers)
    between_questions = answers.earlier.means.variance
    means, variance = [], 0.0
    for shared, unshared, squares in (
        (answers.shared_current, answers.new, answers.squares_current),
        (answers.shared_earlier, answers.gone, answers.squares_earlier),
    ):
        rows = shared.rows + unshared.rows
        means.append((shared.total + unshared.total) / rows)
        variance += max(0.0, squares / rows - means[-1] ** 2) / rows
        variance += between_nights * (shared.rows_squared - shared.rows) / rows**2
        variance += between_questions * (unshared.rows_squared - unshared.rows) / rows**2
    return _fall(Estimate(means[0] - means[1], sqrt(variance), questions - 1), questions)


def lower_question(sums: SliceSums, question: Question) -> Result | None:
    """Against its own earlier answers, or against all earlier questions if it has none."""
    answers, n, m = sums.terms.answers, question.current.answers, question.earlier.answers
    peers = answers.earlier.means
    if not n or peers.n < 2:
        return None
    before, variance, degrees = peers.mean, peers.variance, _SCORE_DEGREES
    if m:
        before, degrees = question.earlier.answer_total / m, _CHANGE_DEGREES
        variance = _variance_between_nights(answers)
        variance += _variance_within_questions(answers) * (1 / n + 1 / m)
    estimate = Estimate(question.current.answer_total / n - before, sqrt(variance), degrees)
    return _fall(estimate, peers.n, n / answers.current.rows)


def _unpaired(answers: AnswerTerms) -> Result | None:
    new, peers = answers.new.means, _peers_of_new(answers).means
    estimate = difference(mean_of(new), mean_of(peers))
    return estimate and _fall(estimate, min(new.n, peers.n), new.n / answers.current.means.n)


def _peers_of_new(answers: AnswerTerms) -> AnswerGroup:
    """New questions are compared with those that have gone, which are the most like them."""
    has_enough = answers.gone.means.n >= max(_MIN_FOR_A_VARIANCE, answers.new.means.n / 2)
    return answers.gone if has_enough else answers.earlier


def _variance_within_questions(answers: AnswerTerms) -> float:
    """Among one night's rows of one question."""
    degrees = answers.within_degrees
    return max(0.0, answers.within_squares) / degrees if degrees >= _MIN_FOR_A_VARIANCE else 0.0


def _variance_between_nights(answers: AnswerTerms) -> float:
    """The part of the variance of a question's change that more rows would not average away."""
    changes = answers.change
    if changes.n < _MIN_FOR_A_VARIANCE:
        return 2 * answers.earlier.means.variance
    from_few_rows = _variance_within_questions(answers) * answers.inverse_rows / changes.n
    return max(0.0, changes.variance - from_few_rows)


def _fall(estimate: Estimate, questions: int, share: float = 1.0) -> Result:
    estimate = estimate._replace(value=0.0) if abs(estimate.value) < TIE / 10 else estimate
    return Result(-estimate.value, estimate.p_below_zero, questions, share)
