"""Tests for more faults, and for fewer rows."""

from collections.abc import Mapping
from typing import Any

from scipy import special

from bertscore_udf.metric.statuses import UNMATCHED
from bertscore_udf.stats.comparison import Side, Worsening
from bertscore_udf.stats.significance import p_more_events
from bertscore_udf.stats.sums import EMPTY, UNSCORED_ROWS, WHOLE_NIGHT, SliceSums


def more_faults(sums: SliceSums, fault: str) -> Worsening | None:
    """None where the fault never moves, so that it takes no share of the gate's error budget."""
    ours, theirs, steps = (sums.of(f"{fault}_{side}") for side in "abd")
    found = []
    if moved := sums[f"{fault}_moved"]:
        worse, better = (moved + steps.total) / 2, (moved - steps.total) / 2
        found.append(
            Worsening(steps.mean, p_more_events(worse, better, steps.squares, 0.5), steps.n)
        )
    if steps.n < ours.n and theirs.n and ours.total + theirs.total:
        share = ours.n / (ours.n + theirs.n)
        p_value = p_more_events(ours.total, theirs.total, ours.squares + theirs.squares, share)
        found.append(Worsening(ours.mean - theirs.mean, p_value, min(ours.n, theirs.n)))
    if not found:
        return None
    best = min(found, key=lambda each: each.p_value)
    clusters = max(each.clusters for each in found)
    return Worsening(best.by, min(1.0, len(found) * best.p_value), clusters)


def more_faults_in_all_rows(
    sums: SliceSums, fault: str, ours: Side, theirs: Side
) -> Worsening | None:
    """For a sample: the surer of its own test, and one on the counts of all rows."""
    in_sample = more_faults(sums, fault)
    now, before = (sums.of(f"{WHOLE_NIGHT}{fault}_{side}") for side in "ab")
    rows, earlier = matched(ours), matched(theirs)
    if not (now.total and rows and earlier):
        return in_sample
    p_value = p_more_events(
        now.total, before.total, now.squares + before.squares, rows / (rows + earlier)
    )
    p_value = min(1.0, 2 * min(p_value, in_sample.p_value if in_sample else 1.0))
    clusters = min(sums.of(f"{EMPTY}_{side}").n for side in "ab")
    return Worsening(now.total / rows - before.total / earlier, p_value, clusters)


def one_reference_fails(
    cluster: Mapping[str, Any], sums: SliceSums, ours: Side, theirs: Side
) -> Worsening | None:
    """Whether more of a reference's rows are empty or unscored than there were before."""
    failed, before = (
        cluster[f"{EMPTY}_{side}"] + cluster[f"{UNSCORED_ROWS}_{side}"] for side in "ab"
    )
    if not (failed and (rows := matched(theirs))):
        return None
    usual = (theirs.empty_rate or 0) + (theirs.unscored_rate or 0)
    own = before / cluster["rows_b"] if cluster["rows_b"] else 0.0
    chance = min(1.0, max(usual + 2 / rows, (before + 2) / cluster["rows_b"] if before else 0.0))
    p_value = float(special.bdtrc(int(failed) - 1, int(cluster["rows_a"]), chance))
    # Where other references have failed all at once, rows are not independent evidence.
    together = sums["mended" if cluster["rows_b"] else "broken"] / max(1.0, sums["repeated"])
    rise = failed / cluster["rows_a"] - (own if cluster["rows_b"] else usual)
    return Worsening(
        rise, max(p_value, together), sums.of(f"{EMPTY}_b").n, cluster["rows_a"] / matched(ours)
    )


def fewer_rows(ours: Side, theirs: Side) -> Worsening | None:
    """Of the whole run, against the other side's smallest night. `by` is the share that is lost."""
    rows, before = ours.smallest_night, theirs.smallest_night
    if rows >= before:
        return None
    return Worsening(1 - rows / before, p_more_events(before, rows, before + rows, 0.5), before)


def smaller_slice(
    ours: Side, theirs: Side, sums: SliceSums, run: SliceSums, run_growth: float
) -> Worsening | None:
    """Rows that a slice has lost beyond what the whole run has."""
    expected = theirs.smallest_night * min(1.0, run_growth)
    if ours.smallest_night >= expected / 2:
        return None
    if sums.is_sample and ours.smallest_night:  # a sample has as many references at any volume
        rows = ours.smallest_night
        return Worsening(
            1 - rows / expected,
            p_more_events(expected, rows, expected + rows, 0.5),
            round(expected),
        )
    now, before, kept = (sums.of(f"{EMPTY}_{side}").n for side in "abd")
    all_now, all_before, all_kept = (run.of(f"{EMPTY}_{side}").n for side in "abd")
    # By references, as one question's rows come and go together.
    p_value = p_more_events(before, now, before + now, all_before / (all_before + all_now))
    if not now:  # where questions seldom vanish, a few that vanish together are telling
        others = max(0, all_before - before)
        vanishing = (max(0, others - all_kept + kept) + 1) / (others + 2)
        p_value = min(1.0, 2 * min(p_value, vanishing**before))
    return Worsening(1 - ours.smallest_night / expected, p_value, round(expected))


def more_unmatched(ours: Side, theirs: Side) -> Worsening | None:
    """More live traffic is no fault, so matched rows must fall both in number and in share."""
    unmatched = ours.statuses.get(UNMATCHED, 0)
    if not (unmatched and theirs.smallest_night):
        return None
    share = matched(theirs) / theirs.rows
    lost = 1 - max(matched(ours) / ours.rows / share, matched(ours) / theirs.smallest_night)
    before = theirs.rows - matched(theirs)
    p_value = p_more_events(
        unmatched, before, unmatched + before, ours.rows / (ours.rows + theirs.rows)
    )
    p_matched = p_more_events(
        matched(theirs),
        matched(ours),
        matched(theirs) + matched(ours),
        theirs.rows / (ours.rows + theirs.rows),
    )
    return Worsening(lost, min(1.0, 2 * min(p_value, p_matched)), theirs.smallest_night)


def matched(side: Side) -> int:
    return side.rows - side.statuses.get(UNMATCHED, 0)
