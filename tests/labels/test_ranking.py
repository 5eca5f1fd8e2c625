import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.metrics import roc_auc_score

from bertscore_udf.labels.ranking import Ranked, advise, rank_by_auc
from bertscore_udf.signals.base import Measure


def test_the_auc_is_scikit_learns_and_its_interval_a_cluster_bootstraps():
    draw = np.random.default_rng(0)
    accept = np.repeat(draw.random(150) < 0.6, 4)
    shared = np.repeat(draw.normal(size=150), 4)
    f1 = np.round(accept + shared + draw.normal(scale=0.3, size=600), 1)  # with ties
    rows = pd.DataFrame({"question": np.arange(600) // 4, "accept": accept, "f1": f1})
    frame = rows.assign(recall=-f1, weight=1.0, status="ok")
    best, worst = rank_by_auc(frame, [Measure("recall", "score"), Measure("f1", "score")])
    assert (best.name, best.rows) == ("f1", 600)
    assert best.auc == pytest.approx(roc_auc_score(accept, f1)) == pytest.approx(1 - worst.auc)
    samples = (4 * draw.integers(150, size=(400, 150, 1)) + np.arange(4)).reshape(400, -1)
    spread = np.std([logit(roc_auc_score(accept[each], f1[each])) for each in samples])
    assert np.ptp(logit(best.interval)) == pytest.approx(2 * 1.96 * spread, rel=0.15)


def test_the_advice_names_the_best_metric_that_most_rows_have():
    rare, judge = Ranked("rare", 0.99, (0.9, 1), 10), Ranked("judge", 0.9, (0.85, 0.94), 100)
    recall, cost = Ranked("recall", 0.86, (0.8, 0.9), 100), Ranked("cost", 0.3, (0.2, 0.4), 100)
    assert advise([rare, judge, recall, cost], ["judge", "cost"])[1] == (
        "Gate on judge: bertscore gate RUN --metric recall --watch judge. These labels do not set "
        "it apart from recall. cost runs the other way: check --lower-is-better."
    )
    assert advise([Ranked("f1", 0.6, (0.45, 0.7), 40)], [])[1].startswith("No metric")
