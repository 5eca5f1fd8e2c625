import os
from functools import partial

import numpy as np
import pandas as pd
import pytest
from pyspark.sql import functions as F

from bertscore_udf import InputError, Scorer, score_pairs
from bertscore_udf.job import score_pairs as dataframe
from bertscore_udf.spark.balance import Balancer
from bertscore_udf.spark.placement import place
from bertscore_udf.spark.udf import ScoringUdf
from tests.support import LAYER, SCORES, by_the_paper, make_rows, texts

ROWS = make_rows(150)


@pytest.fixture(scope="module")
def frame(spark):
    return spark.createDataFrame(pd.DataFrame(ROWS))


@pytest.mark.parametrize("partitions", [1, 5])
def test_both_passes_give_the_papers_scores_at_any_partition_count(frame, tiny, partitions):
    scored = score_pairs(frame, model=tiny, layer=LAYER, rescale=False, partitions=partitions)
    found = scored.toPandas().set_index("id").loc[[row["id"] for row in ROWS]]
    assert found[SCORES].to_numpy() == pytest.approx(
        np.array(by_the_paper(tiny, *texts(ROWS), True)), abs=1e-5
    )


def test_spark_and_scorer_agree_on_languages_baselines_and_statuses(spark, tiny):
    rows = [
        (9007199254740993 + n, r["candidate"], [r["reference"], ""], "EN-gb")
        for n, r in enumerate(ROWS[:30])
    ]
    rows += [
        (None, "", ["paid"], "en"),
        (1, None, ["paid"], None),
        (2, "paid", None, "de"),
        (3, "we", ["paid"], ""),
    ]
    frame = spark.createDataFrame(
        rows, "n long, `the answer` string, refs array<string>, status string"
    )
    options = {"language_column": "status", "model": tiny, "layer": LAYER}
    with pytest.raises(InputError, match="prefix"):
        score_pairs(frame, "the answer", "refs", **options)
    found = {
        row["n"]: row
        for row in score_pairs(frame, "the answer", "refs", prefix="bs_", **options).collect()
    }
    ids, candidates, references, tags = zip(*rows, strict=True)
    expected = Scorer(tiny, layer=LAYER, language=None, idf=True).score(
        candidates, references, languages=tags
    )
    of_the_grader = ("unsure", "declined")
    without_the_graders = [[f for f in found[n]["bs_flags"] if f not in of_the_grader] for n in ids]
    assert without_the_graders == expected["flags"].tolist()
    for name in ("status", "signature", "idf_id"):
        assert [found[n][f"bs_{name}"] for n in ids] == expected[name].tolist()
    f1 = np.array([found[n]["bs_f1"] for n in ids], dtype=float)
    assert f1 == pytest.approx(expected["f1"].to_numpy(), abs=1e-5, nan_ok=True)
    assert found[3]["bs_f1"] is None


@pytest.mark.release
def test_fifty_partitions_share_a_few_workers_that_each_load_the_model_once(
    frame, tiny, tmp_path, monkeypatch
):
    log = tmp_path / "loads.txt"

    def note_loads(_rows):
        from bertscore_udf.spark.worker import load_once

        with open(log, "a") as notes:
            notes.write(f"{os.getpid()} {load_once.cache_info().misses}\n")

    monkeypatch.setattr(dataframe, "ScoringUdf", partial(ScoringUdf, on_rows=note_loads))
    scored = score_pairs(frame, model=tiny, layer=LAYER, rescale=False, partitions=50)
    assert len(scored.collect()) == 150
    batches = pd.read_csv(log, sep=" ", names=["worker", "loads"])
    assert len(batches) >= 40
    assert set(batches.groupby("worker")["loads"].nunique()) == {1}
    # Spark may keep spare workers, or a warm one may score everything while another starts.
    assert batches["worker"].nunique() <= 10


def test_a_filter_on_a_score_runs_the_udf_once(frame, tiny):
    low = score_pairs(frame, model=tiny, layer=LAYER, idf=False, rescale=False).where("f1 < 0.9")
    assert 0 < len(low.collect()) < 150
    plan = low._jdf.queryExecution().optimizedPlan().toString()
    assert plan.count("ArrowEvalPython") == 1


def test_a_hot_reference_is_spread_and_the_others_stay_whole(spark):
    reference = F.when(F.col("id") % 2 == 0, "hot").otherwise(
        F.concat(F.lit("ref "), F.col("id") % 999)
    )
    frame = spark.range(20_000).select(
        F.sha2(F.col("id").cast("string"), 256).alias("c"), F.array(reference).alias("r")
    )
    tasks = (
        Balancer(frame, F.col("c"), F.col("r"))
        .tasks(8)
        .select(F.spark_partition_id().alias("task"), F.col("r")[0].alias("r"))
    )
    found = tasks.toPandas()
    sizes, spread = found["task"].value_counts(), found.groupby("r")["task"].nunique()
    assert len(sizes) == 8
    assert sizes.max() < 1.2 * sizes.median()
    assert spread["hot"] >= 4
    assert (spread == 1).mean() > 0.95


def test_local_tasks_share_the_cores(spark):
    small, large = place(spark, 20, None, "cpu"), place(spark, 100_000, None, "cpu")
    assert (small.tasks, large.tasks, large.threads) == (1, 2, 1)
    assert small.threads == min(2, os.cpu_count())
    assert place(spark, 100_000, None, "cuda").tasks == 1


def test_a_spark_worker_can_run_signals_in_another_process(spark):
    def ask(batches):
        from bertscore_udf.signals.base import Answer
        from bertscore_udf.signals.facts import FactChecks
        from bertscore_udf.signals.pool import signal_pool
        from bertscore_udf.signals.runner import measure_answers

        list(batches)
        answers = {0: Answer("It costs 5.", ["It costs 6."], "en")}
        with signal_pool.__wrapped__(1) as pool:
            ((_, found),) = pool.submit(measure_answers, FactChecks(), answers).result(60)
        yield pd.DataFrame({"flag": list(found.flags)})

    assert spark.range(0, 1, 1, 1).mapInPandas(ask, "flag string").collect()[0][0] == "number"


def test_a_pandas_frame_is_pointed_to_the_scorer():
    with pytest.raises(InputError, match="Scorer"):
        score_pairs(pd.DataFrame(ROWS))
