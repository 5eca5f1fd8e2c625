"""Tests for more faults, and for fewer rows."""

from math import log2

from scipy import special

from bertscore_udf.stats.significance import Result, p_more_events
from bertscore_udf.stats.sums import Question, SliceSums
from bertscore_udf.stats.terms import FAULTS, NO_ANSWER, SIDES

_FEW_PAIRS = 30


def deeper_tail(sums: SliceSums) -> Result | None:
    now, before, steps = (sums.of(f"tail_{name}") for name in (*SIDES, "step"))
    if not (p_values := _by_question(sums, "tail")):
        return None
    effect = max(steps.mean if steps.n else -1, now.mean - before.mean if steps.n < now.n else -1)
    return Result(effect, min(1.0, len(p_values) * min(p_values)), min(now.n, before.n))


def more_faults(sums: SliceSums, fault: str, is_flag: bool = False) -> Result | None:
    """The effect is a share of rows. Evidence comes from many questions, or from many rows."""
    if not sums.asked:
        return None
    p_values = _by_question(sums, fault) or [1.0]
    if sums["rows_current"] > sums["asked_current"] or sums.is_sample:
        p_values += _by_row(sums, fault, is_flag)
    shared, new = (worse - better for worse, better in _rows_that_changed(sums, fault))
    rise = sums.current.rate(fault) - sums.earlier.rate(fault)
    effect = max(rise, (shared + new) / sums["rows_current"])
    if sums[f"{fault}_moved"] and p_values[0] == min(
        p_values
    ):  # the shared questions are the evidence
        effect = max(effect, shared / (sums["rows_current"] - sums[f"{fault}_new_rows"]))
    return Result(effect, min(1.0, len(p_values) * min(p_values)), sums.asked)


def with_lost_answers(result: Result, sums: SliceSums, fault: str, scale: float) -> Result:
    """A fall, together with the rows that have no answer any more and may have been its worst.

    Such a row takes about 1 from the square of a z-score at most, and `scale` from the total.
    """
    rises = [(w - b, w + b) for w, b in _rows_that_changed(sums, fault) if w > b]
    if not (rises and (faults := more_faults(sums, fault))):
        return result
    # The test of faults knows how far rows fail together, so it bounds their evidence.
    lost = sum(rise**2 / moved for rise, moved in rises)
    lost = min(lost, 3 - log2(max(faults.p_value, 1e-99)))
    now, before, steps = (sums.of(f"{fault}_{each}") for each in (*SIDES, "step"))
    of_questions = max(steps.total, now.total - now.n * before.mean) / result.questions
    of_rows = sum(rise for rise, _ in rises) / sums["rows_current"] / result.share
    z = max(0.0, -float(special.ndtri(max(result.p_value, 1e-99))))
    return result._replace(
        effect=max(0.0, result.effect) + scale * max(of_questions, of_rows),
        p_value=min(result.p_value, float(special.ndtr(-((z**2 + lost) ** 0.5)))),
        questions=result.questions + round(lost),
    )


def _rows_that_changed(sums: SliceSums, fault: str) -> list[tuple[float, float]]:
    """Of the shared questions, and of the new: rows with the fault, and rows that had it before."""
    usual = sums[f"{fault}_new_rows"] * sums.earlier.rate(fault)
    return [(sums[f"{fault}_worse"], sums[f"{fault}_better"]), (sums[f"{fault}_new"], usual)]


def _by_question(sums: SliceSums, name: str) -> list[float]:
    """Paired; and unpaired, if some questions are new."""
    now, before, steps = (sums.of(f"{name}_{each}") for each in (*SIDES, "step"))
    found = []
    if moved := sums[f"{name}_moved"]:
        worse, better = (moved + steps.total) / 2, (moved - steps.total) / 2
        if steps.n >= min(_FEW_PAIRS, now.n):
            found.append(p_more_events(worse, better, steps.squares, 0.5))
        else:  # too few for McNemar's test, so they are held against how usual it was before
            share = steps.n / (steps.n + before.n)
            found.append(p_more_events(worse, before.total, steps.squares + before.squares, share))
    if steps.n < now.n and before.n:
        share = now.n / (now.n + before.n)
        found.append(p_more_events(now.total, before.total, now.squares + before.squares, share))
    return found


def _by_row(sums: SliceSums, fault: str, is_flag: bool) -> list[float]:
    """Paired and unpaired. Rows count as far as the earlier side shows them to fail one by one."""
    size, usual = sums["rows2"] / sums["rows_current"], sums.earlier.rate(fault)

    def p_value(now: float, before: float, share: float, among: str, size: float) -> float:
        one, two = sums[f"{fault}_one{among}"], sums[f"{fault}_two{among}"]
        correlation = max(0.0, two / one - usual) / (1 - usual) if one and usual < 1 else 0.0
        design_effect = 1 + correlation * (size - 1)
        return p_more_events(now, before, design_effect * (now + before), share)

    counts = [sums[f"{fault}_rows_{side}"] for side in SIDES]
    rows = [sums[f"rows_{side}"] for side in SIDES]
    if not is_flag:  # a sample knows every row's status, but not its flags
        counts = [side.count(fault) for side in (sums.current, sums.earlier)]
        rows = [side.matched for side in (sums.current, sums.earlier)]
    found = [
        p_value(
            counts[0], counts[1], rows[0] / sum(rows), "", size * rows[0] / sums["rows_current"]
        )
    ]
    if events := sums[f"{fault}_events"]:
        observed, share = sums[f"{fault}_observed"], sums[f"{fault}_expected"] / events
        found.append(p_value(observed, max(0.0, events - observed), share, "_mended", size))
    return found


def question_fails(sums: SliceSums, question: Question) -> Result | None:
    """Whether more of a question's rows are empty or unscored than there were before."""
    failed, before = (
        sum(question.get(f"{status}_{side}", 0) for status in FAULTS[NO_ANSWER]) for side in SIDES
    )
    rows, earlier_rows = question["rows_current"], question["rows_earlier"]
    if not (rows and sums["rows_earlier"]):
        return None
    usual = sums.earlier.rate(NO_ANSWER)
    chance = max(usual + 2 / sums["rows_earlier"], (before + 2) / earlier_rows if before else 0)
    p_value = float(special.bdtrc(int(failed) - 1, int(rows), min(1.0, chance))) if failed else 1.0
    # Where other questions have failed all at once, rows are not independent evidence.
    at_once = sums[f"{NO_ANSWER}_{'mended' if earlier_rows else 'broken'}"]
    p_value = max(p_value, at_once / max(1.0, sums[f"{NO_ANSWER}_repeated"]))
    rise = failed / rows - (before / earlier_rows if earlier_rows else usual)
    return Result(rise, p_value, sums.asked, rows / sums["rows_current"])


def fewer_rows(sums: SliceSums) -> Result | None:
    """The share of the earlier side's smallest night that is lost, beyond the whole run's loss."""
    rows, expected, run = sums.current.smallest_night, sums.earlier.smallest_night, sums.whole
    if run and expected:
        expected = round(expected * min(1.0, run.current.matched / run.earlier.smallest_night))
    if not expected:
        return None
    p_value = p_more_events(expected, rows, expected + rows, 0.5)
    # By questions, as one's rows come and go together. A sample has as many at any volume.
    if run and not (sums.is_sample and rows):
        now, before, kept = (sums[f"asked_{name}"] for name in (*SIDES, "both"))
        all_now, all_before, all_kept = (run[f"asked_{name}"] for name in (*SIDES, "both"))
        p_value = p_more_events(before, now, before + now, all_before / (all_before + all_now))
        if not now:  # where questions seldom vanish, a few that vanish together are telling
            others = max(0, all_before - before)
            vanishing = (max(0, others - all_kept + kept) + 1) / (others + 2)
            p_value = min(1.0, 2 * min(p_value, vanishing**before))
    return Result(1 - rows / expected, p_value, expected)


def more_unmatched(sums: SliceSums) -> Result | None:
    """More live traffic is no fault, so matched rows must fall both in number and in share."""
    now, before = sums.current, sums.earlier
    unmatched, were = now.rows - now.matched, before.rows - before.matched
    if not (unmatched and before.smallest_night):
        return None
    kept = now.matched / now.rows / (before.matched / before.rows)
    lost = 1 - max(kept, now.matched / before.smallest_night)
    share = now.rows / (now.rows + before.rows)
    p_value = min(
        p_more_events(unmatched, were, unmatched + were, share),
        p_more_events(before.matched, now.matched, before.matched + now.matched, 1 - share),
    )
    return Result(lost, min(1.0, 2 * p_value), before.smallest_night)
