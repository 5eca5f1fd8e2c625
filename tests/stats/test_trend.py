import datetime

import numpy as np
import pytest
from scipy.stats import linregress

from bertscore_udf.analysis.trend import find_trend
from bertscore_udf.store.record import RunRecord


def test_a_slow_slide_is_found_and_a_change_of_scorer_is_not_one():
    draw = np.random.default_rng(0)
    runs = [
        RunRecord.model_construct(
            run_id=f"n{day}",
            series="s",
            date=datetime.date(2031, 1, 1 + day),
            signature_parts={"layer": "5" if day < 4 else "9"},
            idf_digests={"en": str(day)},
        )
        for day in range(16)
    ]
    level = np.where(np.arange(16) < 4, 0.9, 0.6)
    means = {
        name: level + slope * np.arange(16) + draw.normal(0, 0.003, 16)
        for name, slope in (("sliding", -0.003), ("steady", 0))
    }
    means["stepped"] = means["steady"] - 0.08 * (np.arange(16) >= 10)
    slices = [
        {"run_id": f"n{day}", "dimension": "team", "keys": [name], "plain_f1_mean": mean}
        for name, of_nights in means.items()
        for day, mean in enumerate(of_nights)
    ]
    trend = find_trend(runs, slices, "f1", 0.01)
    assert trend.metric == "plain_f1"
    assert {n.run_id: n.scorer_change for n in trend.nights if n.scorer_change} == {
        "n4": "layer (9 against 5)"
    }
    assert {team.value: (team.sliding, team.step_on) for team in trend.slices} == {
        "sliding": (True, None),
        "steady": (False, None),
        "stepped": (False, "2031-01-11"),
    }
    assert trend.slices[2].change == pytest.approx(-0.08, abs=0.005)
    line = linregress(range(12), means["sliding"][4:], alternative="less")
    assert [trend.slices[0].change, trend.slices[0].p_value] == pytest.approx(
        [11 * line.slope, 2 * line.pvalue]
    )
