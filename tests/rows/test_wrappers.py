"""Texts that an export left inside an object, and lists of facts."""

import json

import pandas as pd
import pytest

from bertscore_udf import InputError, check
from bertscore_udf.commands.check.inputs import read_side
from bertscore_udf.config import InputSettings
from tests.support import LAYER, two_nights, write_jsonl

TEXT = "It is in Porto."
TOOL_CALL = '{"name": "find", "arguments": {"city": "Porto"}}'


def wrapped(text, field="answer", **others):
    return json.dumps({field: text, **others})


def read_one(answer, reference, **settings):
    rows = [{"candidate": answer, "reference": reference}] * 3
    side = read_side(rows, "the log", InputSettings.checked(settings), "en")
    first = side.checked.pairs.collect().iloc[0]
    return first["candidate"], *first["references"]


@pytest.mark.parametrize(
    ("answer", "reference"),
    [
        (wrapped("Porto"), wrapped(TEXT)),
        ("Porto", wrapped(TEXT)),
        (wrapped("Porto"), TEXT),
        (wrapped("Porto", "output"), wrapped(TEXT, "output")),
        (wrapped("Porto", sources=["a.pdf"]), str({"Expected_Output": TEXT})),
        (wrapped("<think>Hm.</think>Porto"), wrapped(TEXT)),
    ],
)
def test_a_wrapper_comes_off_either_side(answer, reference):
    assert read_one(answer, reference) == ("Porto", TEXT)


@pytest.mark.parametrize(
    "reference",
    [TOOL_CALL, '{"city": "Porto"}', wrapped("B", confidence=1), wrapped({"city": "Porto"})],
)
def test_json_that_is_the_answer_stays_json(reference):
    for answer in (reference, wrapped("Porto")):
        assert read_one(answer, reference) == (answer, reference)


def test_prose_in_place_of_a_tool_call_is_left_to_the_gate():
    assert read_one("Porto", TOOL_CALL) == ("Porto", TOOL_CALL)


@pytest.mark.parametrize(
    ("reference", "path"),
    [
        (wrapped(TEXT, sources=[]), "reference.answer"),
        (wrapped([TEXT], "expected_facts"), "reference.expected_facts"),
    ],
)
def test_a_wrapper_that_holds_more_is_refused_with_the_path_to_pass(reference, path):
    with pytest.raises(InputError, match=f"Pass --reference-column {path}"):
        read_one("Porto", reference)
    assert read_one("Porto", reference, reference_column=path) == ("Porto", TEXT)


def test_log_format_none_keeps_the_wrappers():
    texts = wrapped("Porto"), wrapped(TEXT)
    assert read_one(*texts, log_format="none") == texts


def test_a_broken_night_fails_though_only_the_references_are_wrapped(tiny):
    old, new = (
        [row | {"reference": wrapped(row["reference"])} for row in rows] for rows in two_nights()
    )
    assert not check(new, old, model=tiny, layer=LAYER)


def test_the_preview_says_that_texts_were_unwrapped(read, tmp_path):
    rows = [{"id": 1, "outputs": wrapped("Porto"), "reference_outputs": wrapped(TEXT)}]
    pd.DataFrame(rows).to_csv(path := str(tmp_path / "a.csv"), index=False)
    preview = read(path, candidate_column="outputs", reference_column="reference_outputs")
    first = preview.first_rows[0]
    assert (first["candidate"], first["references"]) == ("Porto", [TEXT])
    assert "taken out of objects" in preview.done[0]


def test_a_list_of_expected_facts_stays_whole(read, tmp_path):
    facts = [TEXT, "Delivery is free", "A signature is required"]
    rows = [{"candidate": "Porto", "expectations": {"expected_facts": facts}}]
    path = write_jsonl(tmp_path / "a.jsonl", rows)
    settings = {"reference_column": "expectations.expected_facts"}
    assert read(path, **settings).first_rows[0]["references"] == facts
