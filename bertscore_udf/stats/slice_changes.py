"""From the sums of two sides to each slice's change and tests. No Spark."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import sqrt
from typing import Any

from bertscore_udf.metric.statuses import EMPTY_CANDIDATE, UNMATCHED, UNSCORED
from bertscore_udf.stats import count_tests
from bertscore_udf.stats.comparison import Change, FrequentQuestion, Side, Worsening
from bertscore_udf.stats.count_tests import matched
from bertscore_udf.stats.score_tests import OURS, THEIRS, ScoreTests
from bertscore_udf.stats.significance import difference, mean_of
from bertscore_udf.stats.slices import WHOLE_RUN, Slice
from bertscore_udf.stats.sums import EMPTY, TAIL, UNSCORED_ROWS, SliceSums

MOST_QUESTIONS = 10
_PAIRED_SHARE = 0.9  # of each side's references that the other must have too
_FREQUENT_ROWS, _FREQUENT_SHARE, _FREQUENT_TIMES_USUAL = 10, 0.01, 3

Sides = Mapping[Slice, tuple[Side, Side]]


def describe_side(
    nights: Sequence[Mapping[str, int]], scored: int, total: float, p05: float | None
) -> Side:
    """Takes each night's rows by status."""
    statuses = {name: sum(each.get(name, 0) for each in nights) for own in nights for name in own}
    smallest = min(sum(each.values()) - each.get(UNMATCHED, 0) for each in nights)
    side = Side(
        sum(statuses.values()),
        scored,
        total / scored if scored else None,
        p05,
        None,
        None,
        statuses,
        smallest,
    )
    if not (rows := matched(side)):
        return side
    unscored = sum(statuses.get(status, 0) for status in UNSCORED)
    return replace(
        side, empty_rate=statuses.get(EMPTY_CANDIDATE, 0) / rows, unscored_rate=unscored / rows
    )


def faults_of(sides: Sides) -> list[str]:
    """A status gets a test of its own where it is not the only kind of unscored row."""
    seen = {status for both in sides.values() for side in both for status in side.statuses}
    statuses = [status for status in UNSCORED if status in seen]
    return [EMPTY, UNSCORED_ROWS, *(statuses if len(statuses) > 1 else ())]


def slice_changes(sides: Sides, sums: Mapping[Slice, SliceSums]) -> list[Change]:
    faults, nothing = faults_of(sides), SliceSums({})
    # A dimension that shares no value with the other side, such as the day, has lost no slice.
    lasting = {
        each.dimension for each, (ours, theirs) in sides.items() if ours.rows and theirs.rows
    }
    changes = []
    for each in sorted(sides, key=lambda each: each.order):
        (ours, theirs), own = sides[each], sums.get(each, nothing)
        tests: dict[str, Worsening | None] = {**ScoreTests(own).all()}
        tests |= {fault: count_tests.more_faults(own, fault) for fault in (TAIL, *faults)}
        if own.is_sample:
            tests |= {f: count_tests.more_faults_in_all_rows(own, f, ours, theirs) for f in faults}
        if each == WHOLE_RUN:
            tests["headline"] = ScoreTests(own).headline()
            tests["volume"] = count_tests.fewer_rows(ours, theirs)
        elif WHOLE_RUN in sums and each.dimension in lasting and theirs.smallest_night:
            now, before = sides[WHOLE_RUN]
            growth = now.smallest_night / before.smallest_night
            tests["volume"] = count_tests.smaller_slice(ours, theirs, own, sums[WHOLE_RUN], growth)
        tests[UNMATCHED] = count_tests.more_unmatched(ours, theirs)
        changes.append(
            _change(each, ours, theirs, own, {k: test for k, test in tests.items() if test})
        )
    return changes


def frequent_questions(
    busiest: Sequence[Mapping[str, Any]], whole: tuple[Side, Side], sums: SliceSums
) -> list[FrequentQuestion]:
    """Takes the whole run's clusters with the most rows."""
    if sums.is_sample:
        whole = (
            _as_sampled(whole[0], sums.total("rows", *OURS)),
            _as_sampled(whole[1], sums.total("rows", *THEIRS)),
        )
    rows, found = matched(whole[0]), []
    usual = rows / max(1, sums.of(f"{EMPTY}_a").n)
    for cluster in busiest:
        if cluster["rows_a"] >= max(
            _FREQUENT_ROWS, _FREQUENT_SHARE * rows, _FREQUENT_TIMES_USUAL * usual
        ):
            tests = {
                "question": ScoreTests(sums).one_reference(cluster),
                "question_fails": count_tests.one_reference_fails(cluster, sums, *whole),
            }
            mean = cluster["sum_a"] / cluster["n_a"] if cluster["n_a"] else None
            worsening = {name: test for name, test in tests.items() if test}
            found.append(
                FrequentQuestion(
                    cluster["cluster"],
                    cluster["example_id"],
                    int(cluster["rows_a"]),
                    mean,
                    worsening,
                )
            )
    return found


def _as_sampled(side: Side, scored: float) -> Side:
    return replace(side, rows=round(matched(side) * scored / max(1, side.scored)), statuses={})


def _change(
    each: Slice, ours: Side, theirs: Side, sums: SliceSums, tests: dict[str, Worsening]
) -> Change:
    now, before, steps = sums.of(*OURS), sums.of(*THEIRS), sums.of("step")
    paired = steps.n > 0 and steps.n >= _PAIRED_SHARE * max(now.n, before.n)
    clusters = steps.n if paired else min(now.n, before.n)
    change = Change(
        each.dimension,
        each.value,
        each.keys,
        ours,
        theirs,
        paired,
        clusters,
        worsening=tests,
        spread=sqrt(before.variance),
    )
    if estimate := (mean_of(steps) if paired else difference(mean_of(now), mean_of(before))):
        change = replace(
            change,
            difference=estimate.value,
            interval=estimate.interval,
            p_value=estimate.p_two_sided,
            detectable_drop=estimate.detectable,
        )
    wins, losses = round(sums["wins"]), round(sums["losses"])
    return (
        replace(change, wins=wins, ties=steps.n - wins - losses, losses=losses)
        if paired
        else change
    )
