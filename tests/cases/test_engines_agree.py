"""Random untidy inputs give the same rows, statistics and verdict in Spark and in `check`."""

import json
import random
from dataclasses import asdict

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyspark.sql import functions as F

from bertscore_udf import check
from bertscore_udf.engine.hashing import float_to_json, to_json, xxhash64
from bertscore_udf.spark.dataset import _whole_groups
from tests.cases.catalogue import ODD_CHARACTERS, Case
from tests.cases.outcomes import run_nights, settings_of, stored_scores
from tests.support import make_rows, sentence

COMPARED = [
    *("id", "row_hash", "question", "reference_hash", "candidate_hash", "slices", "kept"),
    *("language", "status", "flags", "outcome", "reason", "candidate_tokens"),
]
SPACES = ["", "", " ", "\t", "\xa0", "\u3000"]


def untidy_case(seed, folder):
    draw, questions = random.Random(seed), make_rows(70, seed)
    has_table, has_retries, has_ids = seed % 2 == 0, seed % 4 < 2, seed % 3 != 1

    def padded(text):
        return draw.choice(SPACES) + text + draw.choice(SPACES)

    def logged(number, wrong_department):
        asked = 0 if draw.random() < 0.15 else draw.randrange(len(questions))
        question = questions[asked]
        is_wrong = question["department"] == wrong_department or draw.random() < 0.1
        answer = sentence(draw) if is_wrong else question["reference"]
        answer = draw.choice([*[answer] * 20, "", None, answer + draw.choice(ODD_CHARACTERS)])
        stop = draw.choice([*["stop"] * 20, "length", "content_filter"])
        body = {"choices": [{"message": {"content": answer}, "finish_reason": stop}]}
        row = {
            "id": f"r{draw.randrange(number + 1) if has_retries and number % 9 == 0 else number}",
            "response": body if draw.random() > 0.03 else {"error": {"message": "busy"}},
            "department": padded(question["department"]),
            "tier": draw.choice(["gold", "a,b", "(null)", "", None, 7, True]),
            "language": draw.choice(["en", "en-US", "EN_gb", "de", "de"]),
            "cost": draw.choice([1, 0.25, 1e-7, "3", "true", "n/a", "free", None]),
            "at": draw.choice(
                [f"2031-01-05 10:00:{number % 60:02}", 1925373600 + number, "soon"][
                    : 3 if number % 40 == 7 else 2
                ]
            ),
            "note": padded(draw.choice(ODD_CHARACTERS)),
        }
        if has_table:
            typings = [f"What about order {asked}?", f" what about  ORDER {asked}", "unknown"]
            row["asked"] = draw.choices(typings, [10, 10, 1])[0]
        else:
            row["reference"] = draw.choices([question["reference"], "", None], [30, 1, 1])[0]
        return row if has_ids and draw.random() > 0.05 else row | {"id": draw.choice([None, " "])}

    for name, wrong_department in (("old", None), ("new", "billing")):
        lines = [json.dumps(logged(number, wrong_department)) for number in range(400)]
        lines.insert(draw.randrange(1, len(lines)), '{"id": "cut')
        (folder / f"{name}.jsonl").write_text("\n".join(lines))
    chosen = {"candidate_column": "response", "slice": ["department", "language,tier", "length"]}
    chosen |= {"keep_column": ["note"], "signal": ["cost"], "gate": {"watch": ["cost", "cut_off"]}}
    if has_retries:
        chosen |= {"time_column": "at", "duplicates": "last", "date": "2031-01-05"}
    if has_table:
        golden = pd.DataFrame(questions).assign(asked=[f"What about order {n}?" for n in range(70)])
        golden = pd.concat([golden, golden.head(9).assign(reference="we sent your refund")])
        golden[["asked", "reference"]].to_csv(folder / "golden.csv", index=False)
        chosen |= {"reference_table": str(folder / "golden.csv"), "reference_key": "asked"}
    return Case(str(folder / "old.jsonl"), str(folder / "new.jsonl"), chosen)


def flattened(value, path=""):
    if isinstance(value, (list, tuple)):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        return {path: value}
    return {k: v for key in value for k, v in flattened(value[key], f"{path}/{key}").items()}


def statistics_of(verdict):
    findings = (*verdict.regressions, *verdict.suspects, *verdict.inconclusive)
    changes = (*verdict.comparison.slices, *verdict.comparison.f1.slices)
    # A stored verdict says since when it has failed, and a check has no dates.
    return flattened(
        [verdict.verdict, *(asdict(item) | {"since": None} for item in (*findings, *changes))]
    )


@pytest.mark.parametrize(
    "seed",
    [
        0,
        pytest.param(1, marks=pytest.mark.ci),
        *(pytest.param(seed, marks=pytest.mark.release) for seed in range(2, 8)),
    ],
)
def test_both_engines_give_the_same_rows_statistics_and_verdict(
    seed, spark, tiny, tmp_path, monkeypatch
):
    case, output = untidy_case(seed, tmp_path), str(tmp_path / "out")
    local = check(case.new, case.old, **settings_of(case, tiny))

    gate = case.settings.pop("gate")
    run = run_nights(case, tiny, output)
    monkeypatch.setattr("bertscore_udf.store.runs.MAX_LOCAL_ROWS", 0)
    verdict = run.gate("old", **gate)

    ours, theirs = (rows.sort_values("id") for rows in (local.scores, stored_scores(output)))
    assert ours[COMPARED].fillna("").to_dict("records") == theirs[COMPARED].fillna("").to_dict(
        "records"
    )
    assert ours["f1"].tolist() == pytest.approx(theirs["f1"].tolist(), abs=1e-5, nan_ok=True)
    assert ours["signals"].tolist() == theirs["signals"].tolist()
    assert local.verdict == "fail"
    assert statistics_of(local) == pytest.approx(statistics_of(verdict), abs=1e-4)


@settings(max_examples=3)
@given(
    texts=st.lists(st.text(st.characters(exclude_categories=["Cs"])), min_size=30, max_size=30),
    numbers=st.lists(st.decimals(-(10**12), 10**12, places=3), min_size=30, max_size=30),
)
def test_hashes_and_json_are_those_of_spark(spark, texts, numbers):
    texts = [ODD_CHARACTERS + "\\u001f", *texts[1:]]
    rows = [
        (text, float(number.scaleb(-(n % 12))))
        for n, (text, number) in enumerate(zip(texts, numbers, strict=True))
    ]
    stored = spark.createDataFrame(rows, "text string, number double").select(
        F.xxhash64(F.lit("label"), "text", F.lit(3)),
        F.to_json(F.array("text")),
        F.to_json(F.array("number")),
    )
    ours = [
        (xxhash64("label", text, 3), to_json([text]), f"[{float_to_json(n)}]") for text, n in rows
    ]
    assert ours == list(map(tuple, stored.collect()))


def test_a_group_that_spans_batches_arrives_whole():
    batches = [
        pd.DataFrame({"key": keys}) for keys in ([None, None], [None, "a"], ["a"], ["a", "b"])
    ]
    groups = [batch["key"].tolist() for batch in _whole_groups(batches, "key") if len(batch)]
    assert groups == [[None] * 3, ["a"] * 3, ["b"]]
