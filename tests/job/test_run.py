import json
import logging
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sacrebleu

from bertscore_udf import InputError, RunError, ScoreWarning, open_run
from tests.support import (
    LAYER,
    SCORES,
    build_tiny_bert,
    by_the_paper,
    make_rows,
    read_table,
    texts,
    write_jsonl,
)

HOSTILE = 'it\'s `a`/../${x} \\ "é" %41; --'


def test_scores_are_the_papers_and_slices_are_a_groupby_of_them(nights, tiny):
    scores = read_table(nights.output, "scores", "night-2").loc[[row["id"] for row in nights.rows]]
    raw = scores[[f"raw_{name}" for name in SCORES]].to_numpy()
    assert raw == pytest.approx(np.array(by_the_paper(tiny, *texts(nights.rows), True)), abs=1e-5)
    base = read_table(nights.output, "baselines")["f1"].item()
    assert scores["f1"].to_numpy() == pytest.approx((raw[:, 2] - base) / (1 - base))

    rows = pd.DataFrame(nights.rows).set_index("id").join(scores[SCORES])
    keys = {"all": ["all"] * len(rows), "department": rows["department"]}
    keys["department,tier"] = rows["department"] + "," + rows["tier"].fillna("(null)")
    slices = read_table(nights.output, "slices", "night-2").set_index(["dimension", "value"])
    assert len(slices) == 1 + 3 + 6
    for dimension, key in keys.items():
        for value, own in rows.groupby(key):
            found, f1 = slices.loc[dimension, value], own["f1"]
            names = ["rows", "f1_mean", "f1_median", "f1_p05", "f1_std", "recall_mean"]
            expected = [
                len(own),
                f1.mean(),
                f1.median(),
                f1.quantile(0.05),
                f1.std(),
                own["recall"].mean(),
            ]
            assert found[names].tolist() == pytest.approx(expected)
            assert sum(each["rows"] for each in found["f1_histogram"]) == len(own)
            bleu = sacrebleu.corpus_bleu(own["candidate"].tolist(), [own["reference"].tolist()])
            assert dict(found["lexical"])["bleu"] == pytest.approx(bleu.score)


def test_the_record_and_the_idf_table(nights):
    record = read_table(nights.output, "runs", "night-2").iloc[0]
    assert (record["state"], record["format_version"], str(record["date"])) == (
        "complete",
        4,
        "2031-01-02",
    )
    assert {"read", "pairs", "idf", "scores", "slices"} <= dict(record["timings"]).keys()
    assert record["tokens_per_second"] > 0
    assert record["bert_score_hash"].endswith("-custom-rescaled")
    assert record["signature"] == nights.first.record.signature  # the measured baseline is reused
    idf = read_table(nights.output, "idf").set_index("token_id")
    assert set(idf["documents"]) == {240}
    assert idf["document_count"][5] == sum("the" in row["reference"].split() for row in nights.rows)


def test_every_row_gets_a_status_and_users_text_stays_text(job, tmp_path, caplog):
    cases = {
        "ok": ("secret $5", ["", "secret $6"]),
        "empty_candidate": ("\u200b", "paid"),
        "missing_candidate": (None, "paid"),
        "missing_reference": ("paid", [None]),
        "too_long": ("a " * 200_000, "paid"),
    }
    rows = [
        {"id": k, "candidate": c, "reference": r, HOSTILE: HOSTILE} for k, (c, r) in cases.items()
    ]
    rows[0]["id"], rows[1][HOSTILE] = 9007199254740993, None
    path = Path(write_jsonl(tmp_path / "logs.jsonl", rows))
    path.write_text(path.read_text() + "{cut off\n")
    options = {
        "input": str(path),
        "run_id": HOSTILE,
        "slice": [[HOSTILE]],
        "output": str(tmp_path / "a b [1] é"),
    }
    with (
        caplog.at_level(logging.INFO),
        pytest.raises(RunError, match="67% of the rows are unscored"),
    ):
        job(**options)
    assert "secret" not in caplog.text
    with pytest.raises(InputError, match="its state is failed"):
        open_run(options["output"], HOSTILE)
    with pytest.warns(ScoreWarning, match=r"Malformed .*: 1\. .*logs\.jsonl, line 6"):
        result = job(**options, max_unscored=0.7)
    assert result.record.tokens_per_second is None  # nothing was scored again
    assert (result.record.malformed, result.record.error) == ({str(path): 1}, None)
    scores = {row["status"]: row for row in result.scores.collect()}
    assert scores.keys() == {*cases, "malformed"}
    assert (scores["ok"]["id"], scores["ok"]["best_reference"]) == ("9007199254740993", 1)
    assert json.loads(scores["ok"]["checks"]["number"]) == {
        "candidate": ["$5"],
        "reference": ["$6"],
    }
    slices = {row["value"]: row for row in result.slices.collect()}
    assert {value: row["rows"] for value, row in slices.items()} == {"all": 6, HOSTILE: 4, None: 2}
    assert slices["all"]["f1_mean"] == pytest.approx(scores["ok"]["f1"] / 2)


@pytest.mark.ci
def test_a_run_id_is_written_once_unless_overwritten(job):
    rows = make_rows(30)
    first = job(rows, part_rows=15, idf=False)
    assert job(rows[::-1], idf=False).record == open_run(job.output, "one").record
    assert open_run(job.output, "one").record.revision == first.record.revision
    for other, cause in (
        ({"rows": rows[1:]}, "other input"),
        ({"rows": rows, "layer": 1}, r"layer \(1 against 2\)"),
    ):
        with pytest.raises(InputError, match=cause):
            job(**other, idf=False)
    assert len(read_table(job.output, "scores")) == 30
    job(rows[:5], overwrite=True, idf=False)
    assert [
        len(read_table(job.output, name)) for name in ("pairs", "scores", "slices", "runs")
    ] == [5, 5, 1, 1]


def test_a_refusal_creates_nothing(job):
    with pytest.raises(InputError, match="duplicate ids"):
        job(make_rows(2) * 2)
    assert not Path(job.output).exists()


@pytest.mark.release
def test_texts_are_gone_from_the_disk_when_not_kept_or_pruned(job, cli):
    rows = [{"id": "1", "candidate": "zebra costs 98765", "reference": "zebra costs 5"}]

    def traces():
        files = [path for path in Path(job.output).rglob("*") if path.is_file()]
        tables = [pd.read_parquet(path).to_csv() for path in files if path.suffix == ".parquet"]
        logs = [path.read_text() for path in files if path.suffix == ".json"]
        return sum("zebra" in text or '"98765' in text for text in tables + logs)

    result = job(rows, idf=False, keep_text=False)
    assert (traces(), result.scores.first()["flags"]) == (0, ["number"])
    with pytest.raises(InputError, match="were not kept"):
        result.review()
    job(rows, idf=False, run_id="old", date="2020-01-01")
    assert traces() == 2
    assert cli("runs", "prune", "--older-than", 30, "--output", job.output, "--json").json == [
        "old"
    ]
    assert (traces(), len(read_table(job.output, "scores"))) == (0, 2)
    assert cli("runs", "delete", "old", "--output", job.output).code == 0
    assert [run["run_id"] for run in cli("runs", "--output", job.output, "--json").json] == ["one"]
    assert set(read_table(job.output, "scores")["run_id"]) == {"one"}


@pytest.mark.release
def test_references_from_one_template_get_a_warning(job):
    rows = [
        {"candidate": "paid", "reference": f"{'we sent your refund ' * 12}{n}"} for n in range(20)
    ]
    with pytest.warns(ScoreWarning, match="nearly all alike"):
        job(rows, idf=False, rescale=True)


@pytest.mark.release
def test_like_keeps_a_scorer_and_fits_only_a_new_language(job, tiny):
    rows = [row | {"lang": "en"} for row in make_rows(25)]
    first = job(rows, language_column="lang", rescale=True)
    later = rows[:5] + [
        row | {"lang": "de", "id": f"de-{row['id']}"} for row in make_rows(22, seed=1)
    ]
    options = {
        "language_column": "lang",
        "rescale": None,
        "layer": None,
        "model": None,
        "like": "one",
    }
    second = job(later, run_id="two", **options)
    before, after = (
        read_table(job.output, "scores", each.run_id)["f1"] for each in (first, second)
    )
    assert after[["r0", "r4"]].tolist() == pytest.approx(before[["r0", "r4"]].tolist(), abs=1e-5)
    assert after.notna().all()
    assert second.record.idf_digests.keys() == second.record.scorer_baselines.keys() == {"de", "en"}
    assert second.compare("one", metric="f1").metric == "f1"
    with pytest.raises(InputError, match="differs from these settings in: layer"):
        job(later, run_id="three", **options | {"layer": 1})


@pytest.mark.release
def test_an_idf_table_and_a_baseline_made_alone_serve_a_run(job, cli, tiny, tmp_path):
    rows = make_rows(120)
    corpus = write_jsonl(
        tmp_path / "corpus.jsonl", [{"reference": row["reference"]} for row in rows]
    )
    flags = ("--input", corpus, "--output", job.output, "--model", tiny, "--layer", LAYER, "--json")
    idf_id, (baseline,) = cli("idf", *flags).json["idf_id"], cli("baseline", *flags).json
    assert (baseline["pairs"], baseline["provisional"]) == (2_000, False)
    job(rows[:3], idf_from=idf_id, rescale=True, baseline=baseline["baseline_id"])
    raw = np.array(by_the_paper(tiny, *texts(rows), idf=True))[:3, 2]
    expected = (raw - baseline["f1"]) / (1 - baseline["f1"])
    assert read_table(job.output, "scores")["f1"].to_numpy() == pytest.approx(expected, abs=1e-4)
    other = build_tiny_bert(tmp_path / "other", seed=2)
    with pytest.raises(InputError, match="was made for"):
        job(rows[:3], model=other, rescale=True, baseline=baseline["baseline_id"])
    with pytest.raises(InputError, match="no IDF table"):
        job(rows[:3], idf_from="0000")


@pytest.mark.release
def test_a_lower_precision_is_audited_and_warns_past_the_bound(job, monkeypatch):
    monkeypatch.setattr("bertscore_udf.spark.audit.LARGEST_BOUND", 1e-7)
    with pytest.warns(ScoreWarning, match="bfloat16 moves raw F1"):
        audit = job(make_rows(20), dtype="bfloat16", idf=False).record.audit
    again = job(make_rows(20, 1), run_id="two", dtype="bfloat16", idf=False).record
    assert (again.audit, "audit" in again.timings, audit["rows"]) == (audit, False, 20)
    assert 0 < audit["mean_error"] < audit["largest_error"] < 0.005


@pytest.mark.release
def test_a_catalog_table_in_and_a_schema_out(job, spark):
    spark.sql("CREATE SCHEMA IF NOT EXISTS logs")
    spark.createDataFrame(pd.DataFrame(make_rows(12))).write.format("delta").saveAsTable(
        "logs.answers"
    )
    options = {"input": "spark_catalog.logs.answers", "output": "spark_catalog.eval", "idf": False}
    job(**options, where="department = 'billing'")
    job(**options, run_id="two")
    with pytest.raises(RunError, match="unscored"):
        job(**options, run_id="three", candidate_column="tier", max_unscored=0)
    view = spark.table("spark_catalog.eval.complete_scores").groupBy("run_id").count()
    assert dict(view.collect()) == {"one": 4, "two": 12}
    comments = {
        column.name: column.description for column in spark.catalog.listColumns("eval.scores")
    }
    assert comments["raw_f1"] == "f1 before rescaling"
    with pytest.raises(InputError, match=r"nowhere\.eval"):
        job(**options | {"output": "nowhere.eval"})
