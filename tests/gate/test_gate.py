"""The gate on uneven traffic and partial overlap, without Spark. The last test ties the two."""

import datetime
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from gate_simulation import Scores, series_verdicts, spoil
from pyspark.sql import functions as F
from simulated_nights import Traffic, compare

from bertscore_udf.aggregates.sums import compare_runs
from bertscore_udf.config import GateRules
from bertscore_udf.gate.findings import Finding
from bertscore_udf.gate.judge import decide
from bertscore_udf.gate.series import Standing, standing_after, yardsticks
from bertscore_udf.stats.significance import holm

DRAW = np.random.default_rng(0)
SCORES = Scores(
    DRAW.beta(6, 3, (500, 1)) + DRAW.normal(0, 0.08, (500, 10)),
    np.full(500, 10),
    DRAW.normal(0, 0.1, 99),
)
FIRST = datetime.date(2031, 1, 1)


def night(references, f1=None, status="ok", department=None):
    references = np.array(references)
    rows = pd.DataFrame({"reference_hash": references.astype(str).astype(object), "status": status})
    rows["f1"] = SCORES.values[references % 500, 0] if f1 is None else f1
    rows["department"] = (references % 4).astype(str) if department is None else department
    return rows.assign(id=[f"{reference}-{at}" for at, reference in enumerate(references)])


def gate(ours, *theirs, open_findings=(), **rules):
    return decide(compare(ours, theirs), GateRules.checked(rules), open_findings=open_findings)


def spoilt(rows, fault, chosen):
    return spoil(np.random.default_rng(1), SCORES, rows, fault, rows.index[chosen])


USUAL = night(range(1_000))


def test_rows_that_lose_their_reference_fail():
    found = gate(spoilt(USUAL, "no reference", slice(95)), USUAL)
    assert found.verdict == "fail"
    assert "all rows: unscored rows rose from 0.0% to 9.5%, most of all missing_reference" in map(
        str, found.regressions
    )


@pytest.mark.parametrize(("fault", "test"), [("emptied", "empty"), ("corrupted", "new")])
def test_new_questions_that_go_wrong_fail_beside_unchanged_old_ones(fault, test):
    found = gate(spoilt(night(range(1_110)), fault, slice(1_000, None)), USUAL)
    assert (found.verdict, found.comparison.slices[0].difference) == ("fail", 0)
    assert test in {each.test for each in found.regressions}


@pytest.mark.parametrize(
    ("status", "f1"), [("empty_candidate", 0.0), ("ok", 0.1), ("error", np.nan)]
)
def test_one_busy_reference_that_breaks_is_named(status, f1):
    before = night([*range(500), *[7] * 500])
    after = before.copy()
    after.loc[after["reference_hash"] == "7", ["status", "f1"]] = status, f1
    found = gate(after, before)
    assert (found.verdict, found.regressions[0].reference_hash) == ("fail", "7")
    assert "the reference 7, which has 50% of the rows" in found.reason


def test_one_failure_status_that_takes_anothers_place_fails():
    statuses = [["ok"] * 1_000 for _ in "ab"]
    statuses[0][:60], statuses[1][:60] = ["refused"] * 60, ["tool_call"] * 60
    after, before = (
        night(range(1_000), status=own).assign(f1=USUAL["f1"].where(USUAL.index >= 60))
        for own in statuses
    )
    assert {each.test for each in gate(after, before).regressions} == {"refused"}


@pytest.mark.parametrize(
    ("rows", "verdict"), [(40, "fail"), (200, "suspect"), (450, "pass"), (3_000, "pass")]
)
def test_a_loss_of_volume_is_named_but_a_weekend_passes(rows, verdict):
    found = gate(night(range(rows)), USUAL)
    assert found.verdict == verdict
    assert (f"the volume fell from 1,000 rows to {rows}" in found.reason) == (verdict != "pass")


def test_a_department_that_stops_fails_but_a_slice_for_each_day_does_not():
    found = gate(USUAL[USUAL["department"] != "2"], USUAL)
    assert found.reason == "For department = 2, the volume fell from 250 rows to 0."
    assert gate(USUAL.assign(department="today"), USUAL).verdict == "pass"
    few = night([*range(900), *[900, 901, 902] * 30], department=["a"] * 900 + ["b"] * 90)
    assert gate(few[:900], few).verdict == "fail"


def test_a_change_of_mix_is_told_from_a_change_of_quality():
    hard = np.argsort(SCORES.values[:, 0])[:50]
    before = night([*range(500)] * 2)
    found = gate(night([*range(500), *np.repeat(hard, 10)]), before)
    assert (found.verdict, found.regressions) == ("suspect", [])
    assert "a change in the mix of questions: like for like, it moved by +0.000" in found.reason
    assert "mix" not in gate(before.assign(f1=before["f1"] - 0.1), before).reason


def test_a_large_drop_that_chance_could_explain_is_suspect_and_no_yardstick():
    steps = np.where(USUAL["department"] == "1", np.resize([0.4] * 4 + [-0.52] * 4, 1_000), 0)
    found = gate(USUAL.assign(f1=USUAL["f1"] + steps / 2), USUAL.assign(f1=USUAL["f1"] - steps / 2))
    assert (found.verdict, found.suspects[0].value) == ("suspect", "1")
    assert not standing_after(found, FIRST, None, 30).is_yardstick


def test_an_open_failure_needs_less_evidence_than_a_new_one():
    steps = np.where(USUAL["department"] == "1", np.resize([0.3] * 4 + [-0.408] * 4, 1_000), 0)
    both = USUAL.assign(f1=USUAL["f1"] + steps / 2), USUAL.assign(f1=USUAL["f1"] - steps / 2)
    still = gate(*both, open_findings=[Finding("department", "1", "mean", "it fell", by=0.07)])
    assert (gate(*both).verdict, still.verdict) == ("suspect", "fail")


def test_busy_questions_that_get_worse_fail_though_rare_ones_get_better():
    before = night([*range(900), *np.repeat(range(900, 1_000), 9)])
    is_busy = before["reference_hash"].astype(int) >= 900
    found = gate(before.assign(f1=before["f1"] + np.where(is_busy, -0.09, 0.01)), before)
    assert found.comparison.slices[0].difference == pytest.approx(0)
    assert "traffic" in {each.test for each in found.regressions}


def test_a_night_too_small_to_judge_is_a_yardstick_only_after_a_smaller_one():
    for ours, theirs, is_yardstick in ((25, 40, False), (40, 25, True)):
        found = gate(night(range(ours)), night(range(theirs)))
        assert (found.verdict, standing_after(found, FIRST, None, 30).is_yardstick) == (
            "inconclusive",
            is_yardstick,
        )


def test_a_small_slice_that_collapses_is_suspect():
    before = night(range(320), department=["a"] * 300 + ["b"] * 20)
    after = before.assign(f1=before["f1"].where(before.index < 300, before["f1"] - 0.1))
    found = gate(after, before)
    assert (found.verdict, found.suspects[0].value, found.inconclusive[0].value) == (
        "suspect",
        "b",
        "b",
    )


def test_a_failure_stays_open_while_its_slice_is_too_small_to_tell():
    open_findings = [Finding("department", "3", "mean", "the mean score fell by 0.200", by=0.2)]
    before = Standing(False, False, FIRST, open_findings)
    few = USUAL.assign(department=["3"] * 10 + ["0"] * 990)
    for rows, since in ((few, FIRST), (USUAL, None)):
        found = gate(rows, rows, open_findings=open_findings)
        assert (
            standing_after(found, FIRST + datetime.timedelta(1), before, 30).failing_since == since
        )
        assert found.verdict == ("suspect" if since else "pass")


def test_the_yardstick_is_the_last_accepted_nights_since_a_person_last_accepted_one():
    history = [Standing(at % 2 == 0) for at in range(14)]
    assert yardsticks(history) == ([4, 6, 8, 10, 12], [0, 2, 4])
    history[9] = Standing(True, is_fresh_start=True)
    assert yardsticks(history) == ([9, 10, 12], [])


def test_a_regression_fails_until_it_is_accepted_and_a_slide_is_caught():
    def change(number, rows):
        drop = 0.1 if 3 <= number < 14 else 0.1 + 0.005 * (number - 14) if number >= 14 else 0
        return rows.assign(f1=rows["f1"] - drop * (rows["status"] == "ok"))

    verdicts = series_verdicts(Traffic(np.random.default_rng(0), SCORES, 0.5, True), change, 6)
    assert list(verdicts[:14] == "fail") == [False] * 3 + [True] * 4 + [False] * 7
    assert list(verdicts[-6:]) == ["fail"] * 6


@pytest.mark.parametrize("shared", [0.01, 0.95])
def test_healthy_nights_of_uneven_traffic_seldom_fail(shared):
    draw = np.random.default_rng(0)
    pairs = (map(Traffic(draw, SCORES, shared, True).night, (0.5, 1)) for _ in range(40))
    assert sum(gate(*pair).verdict == "fail" for pair in pairs) <= 2


def test_a_tests_weight_is_its_share_of_the_error_budget():
    assert holm([0.02, 0.004, 0.03], [2, 1, 1]) == pytest.approx([0.03, 0.016, 0.03])


@pytest.mark.ci
def test_spark_finds_what_the_simulation_finds(spark):
    traffic = Traffic(np.random.default_rng(0), SCORES, 0.5, True)
    nights = [traffic.night(0.4) for _ in range(3)]
    nights[0] = spoilt(nights[0], "no reference", slice(20))
    columns = {
        "slices": F.create_map(F.lit("department"), "department"),
        "f1": F.nanvl("f1", F.lit(None)),
    }
    ours, *theirs = (spark.createDataFrame(each).withColumns(columns) for each in nights)
    changes, questions = compare_runs(ours, theirs, [("department",)], "f1", 0)
    expected = compare(nights[0], nights[1:])

    def flat(found):
        return pd.json_normalize(list(map(asdict, found))).drop(
            columns=["example_id", "interval"], errors="ignore"
        )

    for found, own in ((changes, expected.slices), (questions, expected.questions)):
        assert len(own) > 2
        pd.testing.assert_frame_equal(flat(found), flat(own), check_like=True, rtol=1e-6)
