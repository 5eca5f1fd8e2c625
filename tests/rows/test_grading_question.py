"""Which text the grader gets as a row's question."""

import json

import pandas as pd
import pytest

from bertscore_udf import check
from bertscore_udf.commands.check.inputs import read_side
from bertscore_udf.config import InputSettings
from bertscore_udf.scoring_task import ScoringTask
from tests.support import LAYER

ASKED, OTHER = "Is it open?", "Was it paid?"
CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": OTHER},
    {"role": "assistant", "content": "No."},
    {"role": "user", "content": [{"type": "text", "text": ASKED}, {"type": "image"}]},
    {"role": "user", "content": [{"type": "tool_result", "content": "9 to 5"}]},
]


def question_of(columns, **settings):
    rows = [{"candidate": "Yes", "reference": "Yes."} | columns]
    side = read_side(rows, "the log", InputSettings.checked(settings), "en")
    return side.checked.pairs.collect()["grading_question"][0]


@pytest.mark.parametrize(
    ("columns", "question"),
    [
        ({}, None),
        ({"Question": f" {ASKED}\n"}, ASKED),
        ({"prompt": ASKED}, ASKED),
        ({"question": ASKED, "prompt": OTHER}, ASKED),
        ({"question": "q-17", "prompt": ASKED}, ASKED),
        ({"question": "2+2"}, "2+2"),
        ({"question": "[Urgent] Is it open?"}, "[Urgent] Is it open?"),
        ({"question": 17, "prompt": True}, None),
        ({"question": {"topic": "opening hours"}, "prompt": [1, 2]}, None),
        ({"prompt": CHAT}, ASKED),
        ({"prompt": json.dumps({"model": "m", "messages": CHAT})}, ASKED),
        ({"prompt": {"contents": [{"role": "user", "parts": [{"text": ASKED}]}]}}, ASKED),
    ],
)
def test_a_question_is_detected_without_a_flag(columns, question):
    assert question_of(columns) == question


def test_a_named_column_wins_and_a_long_prompt_keeps_its_end():
    named = {"prompt_column": "inputs"}
    assert question_of({"inputs": {"question": ASKED}, "question": OTHER}, **named) == ASKED
    assert question_of({"inputs": {"city": "Porto"}}, **named) == '{"city":"Porto"}'
    assert question_of({"inputs": None, "question": OTHER}, **named) is None
    long = question_of({"prompt": "A passage. " * 5_000 + ASKED})
    assert (len(long), long.endswith(ASKED)) == (10_000, True)


def test_a_question_that_is_the_reference_is_not_read_as_the_question():
    assert question_of({"question": ASKED}, reference_column="question") is None


def test_the_golden_table_gives_its_column_or_its_key_if_that_is_a_sentence():
    golden = pd.DataFrame({"asked": [ASKED, "faq-7", "faq-8"], "reference": "Yes."})
    golden["question"] = [None, None, OTHER]
    settings = {"reference_table": golden, "reference_key": "asked"}
    keys = ("is it  OPEN", "faq-7", "faq-8")
    assert [question_of({"asked": key}, **settings) for key in keys] == [ASKED, None, OTHER]


def test_check_grades_with_a_detected_question_and_shows_it_nowhere(tiny, monkeypatch):
    graded, run = [], ScoringTask.run

    def spy(task, batches):
        batches = list(batches)
        graded.extend(pair.question for pairs in batches for pair in pairs)
        return run(task, batches)

    monkeypatch.setattr(ScoringTask, "run", spy)
    rows = pd.DataFrame({"candidate": "Yes", "reference": "Yes.", "question": [ASKED, OTHER, None]})
    result = check(rows, rows, model=tiny, layer=LAYER)
    assert graded == [ASKED, OTHER, ""] * 2
    assert ASKED not in result.scores.to_json()
    without = check(*[rows.drop(columns="question")] * 2, model=tiny, layer=LAYER)
    assert dict(result.scores[["id", "question"]].to_numpy()) == dict(
        without.scores[["id", "question"]].to_numpy()
    )


@pytest.mark.release
def test_a_table_column_of_no_use_is_ignored_and_chat_messages_are_read(spark_read, spark):
    pair = "'Yes' AS candidate, 'Yes.' AS reference"
    for columns in ("X'FF20FE' AS question, now() AS prompt", "'a b' AS question, 'c' AS question"):
        table = spark.sql(f"SELECT {pair}, {columns}")
        assert spark_read(table).done == []
    chat = f"array(named_struct('role', 'user', 'content', '{ASKED}')) AS prompt"
    preview = spark_read(spark.sql(f"SELECT {pair}, {chat}"))
    assert preview.done == ["The grader reads 1 rows' questions from the column `prompt`."]
    assert ASKED not in str(preview)
