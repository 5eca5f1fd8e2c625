import pandas as pd
import pytest
from pyspark.sql import functions as F

from bertscore_udf import InputError, ScoreWarning, open_run, run
from bertscore_udf.config import InputSettings, load_config
from bertscore_udf.job.reading import read_input
from bertscore_udf.spark.balance import Balancer
from tests.support import LAYER, make_rows, read_table, texts, write_jsonl

pytestmark = pytest.mark.ci


def night(empty_every=200):
    """A large department, and a small one whose answers are poor."""
    rows = make_rows(3_000)
    for at, row in enumerate(rows):
        row["department"] = "small" if at % 100 == 1 else "large"
        row["candidate"] = "call the bank" if at % 100 == 1 else row["candidate"]
        row["candidate"] = "" if at % empty_every == 0 else row["candidate"]
        row["reference"] = None if at % 500 == 2 else row["reference"]
    return rows


@pytest.fixture(scope="module")
def sample(spark, tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    config = {"model": tiny, "layer": LAYER, "rescale": False, "output": str(folder / "out")}
    config |= {"slice": "department", "sample": 200, "lexical": True}
    first = run(config, input=write_jsonl(folder / "1.jsonl", night()), date="2031-01-01")
    first.config, first.folder = config, folder
    return first


def test_a_sample_has_the_whole_nights_counts_idf_and_means(sample, tiny):
    from bertscore_udf import Scorer

    rows, scores = (
        pd.DataFrame(night()).set_index("id"),
        read_table(sample.output, "scores", sample.run_id),
    )
    whole = (
        Scorer(tiny, layer=LAYER, rescale=False, idf=True)
        .score(*texts(night()))
        .set_index(rows.index)
    )
    assert 200 < len(scores) < 320
    assert scores["f1"].to_numpy() == pytest.approx(
        whole["f1"][scores.index].to_numpy(), abs=1e-5, nan_ok=True
    )
    assert scores["weight"][rows.index[rows["department"] == "small"]].eq(1).all()
    slices = read_table(sample.output, "slices", sample.run_id).set_index("value")
    counts = whole["status"].value_counts().to_dict() | {"rows": 3_000}
    assert slices.loc["all", list(counts)].to_dict() == counts
    scored = scores.dropna(subset="f1")
    weighted = (scored["f1"] * scored["weight"]).sum() / scored["weight"].sum()
    view = sample.views()[0]
    assert (view.mean, slices["f1_mean"]["all"]) == pytest.approx((weighted, weighted))
    low, high = view.sampling_interval
    assert scored["f1"].mean() < low < whole["f1"].mean() < high
    assert (view.median, view.p05) == pytest.approx(
        whole["f1"].quantile([0.5, 0.05]).tolist(), abs=0.03
    )


def test_preview_estimates_the_bill(sample, cli, scorer):
    arguments = [
        "preview",
        "--input",
        sample.folder / "1.jsonl",
        "--output",
        sample.output,
        "--json",
    ]
    bill, of_sample = cli(*arguments).json["bill"], cli(*arguments, "--sample", "100").json["bill"]
    pairs = [
        (row["candidate"], row["reference"])
        for row in night()
        if row["candidate"] and row["reference"]
    ]
    tokens = sum(len(text.split()) for text in {text for pair in pairs for text in pair})
    assert bill["tokens"] == pytest.approx(tokens, rel=0.2)
    assert bill["seconds"] == pytest.approx(tokens / sample.record.tokens_per_second, rel=0.4)
    assert (bill["rate_of"], of_sample["tokens"] < bill["tokens"] / 20) == (sample.run_id, True)


def test_nights_with_other_ids_overlap_and_a_useless_sample_is_named(spark, tmp_path):
    def chosen(rows, **settings):
        source = write_jsonl(tmp_path / "rows.jsonl", rows)
        with read_input(spark, InputSettings(input=source, **settings), None) as checked:
            return {
                row[0]
                for row in checked.pairs.frame.where("weight > 0")
                .select("reference_hash")
                .collect()
            }

    rows = make_rows(600)
    first = chosen(rows, sample=60)
    assert 40 < len(first) < 80
    assert chosen([row | {"id": f"x{row['id']}"} for row in reversed(rows)], sample=60) == first
    with pytest.warns(ScoreWarning, match="6 combinations of slice values, 600 of 600 rows"):
        chosen(rows, sample=100, slice="department,tier")
    with pytest.raises(InputError, match=r'"sample" is 0.*greater than or equal to 1'):
        load_config({"sample": 0})


def test_a_busy_question_is_sampled_row_by_row_and_spread_over_the_tasks(
    spark, tmp_path, monkeypatch
):
    monkeypatch.setattr("bertscore_udf.job.sampling._BUSY", 100)
    monkeypatch.setattr("bertscore_udf.spark.balance._BUSY_PAIR", 100)
    rows = make_rows(20) + [make_rows(1)[0] | {"id": f"x{at}"} for at in range(5_980)]
    settings = InputSettings(input=write_jsonl(tmp_path / "rows.jsonl", rows), sample=600)
    with read_input(spark, settings, None) as checked:
        weights = checked.pairs.frame.toPandas()["weight"]
        tasks = (
            Balancer.of_pairs(checked.pairs.frame).tasks(4).groupBy(F.spark_partition_id()).count()
        )
        sizes = tasks.toPandas()["count"]
    assert (weights.sum(), 500 < (weights > 0).sum() < 700) == (pytest.approx(6_000), True)
    assert (len(sizes), sizes.max() < 2_200) == (4, True)


def test_a_sampled_gate_counts_faults_and_volume_on_every_row(sample):
    def gated(day, rows, **more):
        source = write_jsonl(sample.folder / f"{day}.jsonl", rows)
        found = run(sample.config | more, input=source, date=f"2031-01-0{day}")
        return found, found.gate(sample.run_id)

    assert gated(2, night(), sample=None)[1].verdict == "pass"
    emptier, decision = gated(3, night(empty_every=40))
    assert "empty answers rose from 0.5% to 2.5%" in decision.reason
    assert "from a sample of" in emptier.report(sample.folder / "report.html").read_text()
    assert "volume fell from" in gated(4, night()[:250])[1].reason
    with pytest.raises(InputError, match=r"is a sample.*--overwrite"):
        gated(3, night(), update=True)


@pytest.mark.release
def test_a_small_run_and_its_report_start_few_spark_jobs(job, spark_jobs, tmp_path):
    def score():
        job(make_rows(200, seed=1), run_id="two", slice="department")

    def report():
        open_run(job.output, "two").report(tmp_path / "report.html")

    job(make_rows(200), slice="department")
    assert 10 < spark_jobs(score)[0] <= 25
    assert spark_jobs(report)[0] == 0
