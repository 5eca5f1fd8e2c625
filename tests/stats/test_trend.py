import datetime

import numpy as np
import pandas as pd
import pytest
from pyspark.sql import functions as F
from scipy.stats import linregress

from bertscore_udf.analysis.trend import find_trend
from bertscore_udf.store.record import RunRecord


def test_a_slow_slide_is_found_and_a_change_of_scorer_is_not_one(spark):
    draw = np.random.default_rng(0)
    runs = [
        RunRecord.model_construct(
            run_id=f"n{at}",
            series="s",
            date=datetime.date(2031, 1, 1 + at),
            signature_parts={"layer": "5" if at < 4 else "9"},
            idf_digests={"en": str(at)},
        )
        for at in range(16)
    ]
    level = np.where(np.arange(16) < 4, 0.9, 0.6)
    means = {
        name: level + slope * np.arange(16) + draw.normal(0, 0.003, 16)
        for name, slope in (("sliding", -0.003), ("steady", 0))
    }
    means["stepped"] = means["steady"] - 0.08 * (np.arange(16) >= 10)
    rows = [
        (f"n{at}", "team", name, mean) for name, own in means.items() for at, mean in enumerate(own)
    ]
    slices = spark.createDataFrame(
        pd.DataFrame(rows, columns=["run_id", "dimension", "value", "plain_f1_mean"])
    )
    found = find_trend(runs, slices.withColumn("keys", F.array("value")), "f1", 0.01)
    assert found.metric == "plain_f1"
    assert {n.run_id: n.scorer_change for n in found.nights if n.scorer_change} == {
        "n4": "layer (9 against 5)"
    }
    assert {each.value: (each.sliding, each.step_on) for each in found.slices} == {
        "sliding": (True, None),
        "steady": (False, None),
        "stepped": (False, "2031-01-11"),
    }
    assert found.slices[2].change == pytest.approx(-0.08, abs=0.005)
    line = linregress(range(12), means["sliding"][4:], alternative="less")
    assert [found.slices[0].change, found.slices[0].p_value] == pytest.approx(
        [11 * line.slope, 2 * line.pvalue]
    )
