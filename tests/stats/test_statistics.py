import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pyspark.sql import functions as F
from scipy import stats
from sklearn.metrics import roc_auc_score
from statsmodels.stats.multitest import multipletests

from bertscore_udf import InputError
from bertscore_udf.analysis.slicing import by_slice
from bertscore_udf.analysis.sums import sum_nights
from bertscore_udf.analysis.views import slice_views
from bertscore_udf.analysis.weights import Weights
from bertscore_udf.gate.night import OtherSide
from bertscore_udf.labels import calibration
from bertscore_udf.labels.matching import label_rows
from bertscore_udf.labels.ranking import rank_by_auc
from bertscore_udf.signals.base import Measure
from bertscore_udf.stats.comparison import compare
from bertscore_udf.stats.count_tests import more_faults
from bertscore_udf.stats.significance import holm
from bertscore_udf.stats.slices import WHOLE_RUN
from bertscore_udf.stats.sums import RunSums
from tests.gate.nights import rules

TEAM = [("team",)]


@pytest.fixture
def draw():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def scores(spark):
    def frame(f1, team="a", reference=None, status="ok", **others):
        rows = pd.DataFrame(
            {"f1": f1, "team": team, "status": status, "recall": f1, "precision": f1} | others
        )
        rows["id"] = rows.index.astype(str)
        rows["candidate_tokens"] = 1
        rows["question"] = rows["id"] if reference is None else list(map(str, reference))
        extra = {
            "slices": F.create_map(F.lit("team"), "team"),
            "lexical": F.lit(None).cast("map<string,double>"),
        }
        return spark.createDataFrame(rows).withColumns(
            extra | dict.fromkeys(["f1", "measured"], F.nanvl("f1", F.lit(None)))
        )

    return frame


def sums(*nights, dimensions=TEAM):
    slices = sum_nights([by_slice(each, dimensions) for each in nights], Weights(0))
    return RunSums("new", "old" if nights[1:] else None, Measure("f1", "score"), slices)


def gate(found, **given):
    side = OtherSide(lambda *_: found, [])
    return side.verdict(rules(**given), side.findings(rules(**given)))


def test_a_paired_comparison_is_scipys_on_cluster_means(scores, draw):
    references = draw.integers(0, 60, 300)
    old = draw.normal(0.7, 0.1, 300)
    new = np.where(references < 10, old, old + draw.normal(-0.01, 0.05, 300))
    found = compare(sums(*(scores(f1, reference=references) for f1 in (new, old)))).slices[0]
    means = pd.DataFrame({"new": new, "old": old}).groupby(references).mean()
    expected, steps = stats.ttest_rel(means["new"], means["old"]), means["new"] - means["old"]
    assert (found.paired, found.clusters) == (True, len(means))
    assert [found.p_value, *found.interval] == pytest.approx(
        [expected.pvalue, *expected.confidence_interval()]
    )
    assert (found.wins, found.ties, found.losses) == (
        (steps > 0).sum(),
        (steps == 0).sum(),
        (steps < 0).sum(),
    )
    effect = sm.stats.TTestPower().solve_power(
        nobs=len(means), alpha=0.05, power=0.8, alternative="larger"
    )
    assert found.detectable_drop == pytest.approx(effect * steps.std(), rel=0.01)


def test_an_unpaired_comparison_is_welchs(scores, draw):
    new, old = draw.normal(0.68, 0.15, 80), draw.normal(0.7, 0.05, 200)
    found = compare(sums(scores(new, reference=range(1000, 1080)), scores(old))).slices[0]
    expected = stats.ttest_ind(new, old, equal_var=False)
    assert (found.paired, found.wins) == (False, None)
    assert [found.p_value, *found.interval] == pytest.approx(
        [expected.pvalue, *expected.confidence_interval()]
    )


def test_holm_is_statsmodels(draw):
    p_values = draw.random(40) ** 4
    assert holm(p_values.tolist()) == pytest.approx(multipletests(p_values, method="holm")[1])


def test_the_views_of_a_slice(scores, draw):
    f1, references = draw.beta(5, 2, 400), np.r_[draw.integers(0, 50, 200), 50:250]
    frame = scores(
        f1, ["a"] * 200 + ["b"] * 200, references, precision=f1 - np.repeat([0.1, -0.1], 200)
    )
    _, a, b = slice_views(frame, TEAM, Weights(400))
    fit = sm.OLS(f1[:200], np.ones(200)).fit(
        cov_type="cluster", cov_kwds={"groups": references[:200]}, use_t=True
    )
    assert [a.mean, *a.mean_interval] == pytest.approx([fit.params[0], *fit.conf_int()[0]])
    assert [b.median, b.p05, b.tail_mean] == pytest.approx(
        [*np.quantile(f1[200:], [0.5, 0.05]), np.sort(f1[200:])[:10].mean()]
    )
    assert b.median_interval == pytest.approx(
        stats.quantile_test(f1[200:]).confidence_interval(), abs=0.01
    )
    assert (a.leaning, b.leaning) == ("adds content", "omits content")
    assert a.against_rest == pytest.approx(f1[:200].mean() - f1[200:].mean())


def test_a_change_of_traffic_is_told_from_a_change_of_scores(scores):
    old = scores([0.9] * 50 + [0.5] * 50, ["a"] * 50 + ["b"] * 50)
    new = scores([0.91] * 25 + [0.51] * 75, ["a"] * 25 + ["b"] * 75)
    (split,) = compare(sums(new, old)).splits
    assert (split.total, split.within, split.mix) == pytest.approx((-0.09, 0.01, -0.1))


def test_a_better_mean_does_not_hide_a_worse_tail(scores, draw):
    teams = np.repeat(["compliance", "sales", "support"], 300)
    old = draw.normal(0.84, 0.03, 900)
    new = old + draw.normal(0.025, 0.005, 900)
    new[np.argsort(old[:300])[:20]] = 0.61
    assert new.mean() - old.mean() > 0.02
    assert new[:300].mean() > old[:300].mean()
    found = gate(sums(scores(new, teams), scores(old, teams)))
    assert found.verdict == "fail"
    assert (found.regressions[0].value, found.regressions[0].test) == ("compliance", "tail")
    assert "compliance" in found.reason
    assert {each.value for each in found.regressions} <= {"compliance", "all"}


@pytest.mark.parametrize(
    ("status", "score", "test"),
    [("empty_candidate", 0.0, "empty"), ("too_long", np.nan, "unscored")],
)
def test_a_rise_in_a_rate_fails_by_mcnemars_test(scores, draw, status, score, test):
    old, hit = draw.normal(0.5, 0.2, 300), np.arange(300) < 12
    found = sums(scores(np.where(hit, score, old), status=np.where(hit, status, "ok")), scores(old))
    assert test in {each.test for each in gate(found).regressions}
    expected = stats.binomtest(12, 12, alternative="greater").pvalue
    assert more_faults(found.slices[WHOLE_RUN], test).p_value == pytest.approx(expected)


def test_a_small_slice_is_inconclusive_and_a_tiny_drop_passes(scores, draw):
    teams, old = ["a"] * 200 + ["b"] * 29, draw.normal(0.8, 0.05, 229)
    new = old - np.repeat([0.004, 0.02], [200, 29])
    found = gate(both := sums(scores(new, teams), scores(old, teams)))
    assert (found.verdict, [each.value for each in found.inconclusive]) == ("pass", ["b"])
    for given in ({"on_inconclusive": "fail"}, {"min_effect": 0.003}, {"min_rows": 20}):
        assert gate(both, **given).verdict == "fail"


def test_a_floor_fails_even_a_first_run(scores):
    first = sums(scores([0.9, 0.4], ["a", "b"]))
    assert gate(first).verdict == "inconclusive"
    found = gate(first, floors=[{"slice": "team", "mean": 0.5}])
    assert [str(each) for each in found.regressions] == [
        "team = b: the mean is 0.400, under its floor of 0.5"
    ]


def test_auc_is_scikit_learns_and_the_threshold_has_the_least_cost(scores, draw):
    accept = draw.random(400) < 0.6
    f1 = np.round(draw.normal(0.5 + 0.2 * accept, 0.15), 2)
    labelled = scores(f1, accept=accept).withColumn("weight", F.lit(1.0))
    assert rank_by_auc(labelled, [Measure("f1", "score")])[0].auc == pytest.approx(
        roc_auc_score(accept, f1)
    )
    counts = calibration.step_counts(labelled, "f1")

    def cost(line):
        return 3 * ((f1 >= line) & ~accept).sum() + ((f1 < line) & accept).sum()

    line = calibration.best_threshold(counts, 3)
    assert cost(line) == min(map(cost, f1))
    seen = ((f1 >= line)[~accept].mean(), (f1 < line)[accept].mean())
    assert calibration.held_out_rates(counts, 3) == pytest.approx(seen, abs=0.06)


def test_labels_in_odd_spellings_are_read_and_bad_ones_named(spark, scores):
    def label(*rows):
        return label_rows(
            scores([0.5] * 5), spark.createDataFrame(pd.DataFrame(rows, columns=["id", "label"]))
        )

    found = label(
        ("0", "Yes"), ("1", " TRUE "), ("2", "1"), ("3", "Reject"), ("4", ""), ("9", "no")
    )
    assert dict(found.select("id", "accept").collect()) == {
        "0": True,
        "1": True,
        "2": True,
        "3": False,
    }
    for rows, cause in (
        ([("0", "maybe")], '"maybe"'),
        ([("0", "yes"), ("0", "no")], "both accept and reject"),
        ([("77", "yes")], 'is in the run: "77"'),
        ([("0", "yes")], "needs some of each"),
    ):
        with pytest.raises(InputError, match=cause):
            calibration.class_sizes(label(*rows), "f1")
