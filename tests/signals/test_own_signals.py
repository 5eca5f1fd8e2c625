import random
import sys

import pandas as pd
import pytest

from bertscore_udf import InputError, ScoreWarning
from bertscore_udf.config import InputSettings, load_config
from bertscore_udf.job.reading import read_input
from bertscore_udf.signals.base import Answer, BadResult, Batch
from bertscore_udf.signals.functions import OwnFunction
from tests.support import make_rows, read_table, write_jsonl

JUDGES = """
def words(batch):
    if (batch["id"] == "r70").any():
        raise TimeoutError(batch["candidate"].iloc[0])
    return batch.sort_values("candidate")["candidate"].str.split().str.len()

def raises(batch):
    return batch["nope"]

def short(batch):
    return [1]

def prose(batch):
    return batch["candidate"]

def mean(batch):
    return 0.5
"""


@pytest.fixture
def judges(tmp_path, monkeypatch):
    (tmp_path / "our_judges.py").write_text(JUDGES)
    monkeypatch.chdir(tmp_path)
    yield
    sys.modules.pop("our_judges", None)


def read(spark, source, *signals):
    settings = InputSettings(input=source, signal=signals)
    with read_input(spark, settings, None) as checked:
        return [row[0] for row in checked.pairs.frame.orderBy("id").select("signals").collect()]


@pytest.mark.parametrize("kind", ["jsonl", "csv", "parquet"])
def test_columns_and_sql_give_numbers(spark, tmp_path, kind):
    rows = pd.DataFrame(make_rows(3)).assign(stars=[4.5, None, 2], down=[True, False, False])
    path = str(tmp_path / f"rows.{kind}")
    if kind == "jsonl":
        rows.to_json(path, orient="records", lines=True)
    else:
        getattr(rows, f"to_{kind}")(path, index=False)
    assert read(
        spark, path, "stars", "thumb=down", "billed=stars > 3 AND department = 'billing'"
    ) == [
        {"stars": 4.5, "thumb": 1, "billed": 1},
        {"thumb": 0, "billed": 0},
        {"stars": 2, "thumb": 0, "billed": 0},
    ]


def test_bad_columns_and_sql_are_named(spark, tmp_path):
    rows = [
        row | {"stars": stars} for row, stars in zip(make_rows(3), ["4", "4,5", 0], strict=True)
    ]
    path = write_jsonl(tmp_path / "rows.jsonl", rows)
    with pytest.warns(ScoreWarning, match='"stars" is no number in 1 rows'):
        assert read(spark, path, "stars") == [{"stars": 4}, {}, {"stars": 0}]
    for signal, message in {
        "starz": '"starz" is not in',
        "department": 'holds no numbers, but values such as "billing"',
        "x=nope + 1": '"x" is not a SQL expression',
        "x=max(length(id))": '"x" is not a SQL expression on one row',
        "x=explode(array(1, 2))": '"x" is not a SQL expression on one row',
        "x=raise_error(id)": 'The SQL of the signal "x" failed on a row',
    }.items():
        with pytest.raises(InputError, match=message):
            read(spark, path, signal)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"signal": ["a=x", "a=y"]}, 'Two signals are called "a"'),
        ({"signal": "length(candidate)"}, "needs a plain name"),
        ({"signal": "a", "lower_is_better": "b"}, '"b", which is no --signal'),
    ],
)
def test_bad_names_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        load_config(settings)


@pytest.mark.parametrize(
    ("name", "message"),
    [("short", "1 values for a batch of 2"), ("prose", "a str in place"), ("mean", "a float in")],
)
def test_a_result_of_the_wrong_length_or_type_is_named(judges, name, message):
    (own,) = load_config({"signal": {"j": f"our_judges:{name}"}}).own_signals
    with pytest.raises(BadResult, match=message):
        OwnFunction.found(own).measure(Batch([Answer("a", ["b"], "en")] * 2, None))


def test_a_bad_signal_stops_the_run_before_anything_is_written(job, judges, tmp_path):
    for settings, message in [
        ({"signal": "j=our_judges:raises"}, r'"j" \(our_judges:raises\) raised KeyError'),
        ({"signal": "j=our_judges:nope"}, '"j" cannot load our_judges:nope'),
        ({"signal": "Support=length(tier)"}, '"Support" is the name of a built-in'),
        ({"watch": "contradicted"}, 'no score, signal or flag called "contradicted"'),
    ]:
        with pytest.raises(InputError, match=message):
            job(make_rows(5), **settings)
    assert not (tmp_path / "out/runs").exists()


@pytest.mark.release
def test_own_signals_are_sliced_watched_and_calibrated(job, judges, cli, spark, tmp_path):
    def night(seed, drop=0.0, angry=0.03, judged=1.0):
        draw = random.Random(seed)
        return [
            row
            | {
                "judge": draw.gauss(4 - drop * (at % 3 == 0), 0.5)
                if draw.random() < judged
                else None,
                "down": draw.random() < (angry if at % 3 == 1 else 0.03),
            }
            for at, row in enumerate(make_rows(300))
        ]

    def run(day, rows, **given):
        usual = {"signal": ["judge", "down"], "lower_is_better": "down", "slice": "department"}
        return job(rows, run_id=f"n{day}", date=f"2031-01-0{day}", idf=False, **usual | given)

    with pytest.warns(
        ScoreWarning, match=r'"words" raised TimeoutError, so it has no value \(1 rows'
    ):
        first = run(1, rows := night(1), signal=["judge", "down", "words=our_judges:words"])
    scores = read_table(job.output, "scores", "n1")
    assert scores["f1"].notna().all()
    assert scores["signals"].map(dict).str["words"].dropna().to_dict() == {
        row["id"]: len(row["candidate"].split()) for row in rows if row["id"] != "r70"
    }
    watch = {"watch": ["judge", "down"], "against": "n1"}
    assert run(2, night(2)).gate(**watch).verdict == "pass"
    worse = run(3, night(3, drop=0.6, angry=0.4))
    assert {(f.value, f.signal) for f in worse.gate(**watch).regressions if f.value != "all"} == {
        ("billing", "judge"),
        ("shipping", "down"),
    }
    assert "down rose by" in str(worse.gate(watch="down", against="n1").regressions[0])
    (cause,) = worse.why("n1").causes  # of what the stored verdict watched
    assert cause.where == {"department": "shipping"}
    assert cause.after > cause.before
    lacking = cli("gate", "n3", "--watch", "words", "--against", "n1", "--output", job.output)
    assert (lacking.code, 'signal or flag called "words"' in lacking.err) == (2, True)
    with pytest.raises(InputError, match='"n2" has no values of words'):
        first.gate(watch="words", against="n2")
    assert "value of judge fell from 100.0%" in run(4, night(4, judged=0.5)).gate(**watch).reason

    labels = pd.DataFrame(rows).assign(label=lambda frame: frame["judge"] > 3.8)[["id", "label"]]
    found = first.calibrate(spark.createDataFrame(labels))
    assert found.ranking[0].name == "judge"
    assert "--watch judge" in found.advice
