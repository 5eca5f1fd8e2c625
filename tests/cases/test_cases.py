"""Both engines give what `expected.json` holds.

That file was recorded from an implementation in Spark SQL, which shares no rule for rows or
statistics with the present one. A change to it must be meant: `identities` must never change.
"""

import json
from pathlib import Path

import pytest

from bertscore_udf import check
from tests.cases.catalogue import CASES
from tests.cases.outcomes import outcome_of, run_nights, settings_of, stored_scores

EXPECTED = json.loads((Path(__file__).parent / "expected.json").read_text())
OF_THE_JOB_ALONE = (
    *("retries_and_other_days", "a_condition_and_a_sql_signal"),
    *("a_sample", "an_edited_golden_answer"),
)


def assert_as_expected(outcome, name):
    expected = EXPECTED[name]
    assert outcome["means"] == pytest.approx(expected["means"], abs=1e-4)
    assert outcome | {"means": None} == expected | {"means": None}


@pytest.mark.parametrize("name", [name for name in CASES if name not in OF_THE_JOB_ALONE])
def test_check(name, tiny, tmp_path):
    case = CASES[name](tmp_path)
    result = check(case.new, case.old, **settings_of(case, tiny))
    assert_as_expected(outcome_of(result, result.scores), name)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(
            name, marks=pytest.mark.ci if name in OF_THE_JOB_ALONE else pytest.mark.release
        )
        for name in CASES
    ],
)
def test_the_job(name, spark, tiny, tmp_path):
    output = str(tmp_path / "out")
    run = run_nights(CASES[name](tmp_path), tiny, output)
    assert_as_expected(outcome_of(run.gate(), stored_scores(output)), name)
