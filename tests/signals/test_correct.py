"""`correct` through the UDF's own body. The tiny encoder serves where no meaning is read."""

import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bertscore_udf import Scorer
from bertscore_udf.config import SignalSettings
from bertscore_udf.metric.rows import Pair
from bertscore_udf.scoring_task import ScoringTask
from bertscore_udf.signals import enabled_signals
from tests.support import LAYER, make_rows

ORDER = '{"action": "refund", "amount": 40, "items": [{"sku": "A-1"}], "paid": true}'
SUM = "She has 4 * 6 = 24 and drops 5, so 24 - 5 = 19.\n#### 19"
RIGHT = [
    ("The answer is C.", "C"),
    ("c", "C"),
    ("It is not A; I would pick (C), as it fits.", "C"),
    ("A) Rome is in Italy.\nB) Bern is Swiss.\nC) Paris is French.\nSo it must be C.", "C"),
    ("C. Option A is too small.", "C"),
    ("Paris", "C) Paris"),
    ("**Answer:** B", "(B)"),
    ("There is no divisor. So the answer is [Yes].", "yes"),
    ("No, it is even.", "No"),
    ("That statement is false.", "False"),
    ("Six crates less five jars. Answer: 19 jars", SUM),
    ("It was nineteen.", "19"),
    ("It came out in May 1973, and again in 1974.", "1973"),
    ("The role was played by Tilda Swinton in all three films.", "Tilda Swinton"),
    ("It was written by Émile Zola1.", "Emile Zola"),
    ("There were eight seasons in all.", "8 seasons"),
    ("Negative, at first sight. Final answer: positive", "positive"),
    ("中国的首都是北京。", "北京"),
    (
        '```json\n{"paid": true, "items": [{"sku": "a-1"}], "amount": 40.0,'
        ' "action": "refund"}\n```',
        ORDER,
    ),
    ("I don't know.", "This question has no answer."),
    (
        "Good news! As you asked: we sent your refund today. Is there more?",
        "We sent your refund today.",
    ),
]
WRONG = [
    ("B", "C"),
    ("BC", "C"),
    ("A good one is B.", "A"),
    ("Answer: C. On reflection, final answer: B", "C"),
    ("The answer is A, B, C or D.", "C"),
    ("Yes or no.", "yes"),
    ("It has no small divisor, but 7 works. [No]", "yes"),
    ("3 * 8 = 24, less 5 is 19. With two buses that is 38.", SUM),
    ("17, 18, 19 or 20", "19"),
    ("It could be positive, negative or neutral.", "positive"),
    ("It is not positive.", "positive"),
    ("John Smith", "John Adams"),
    ("日本的首都是东京。", "北京"),
    (ORDER.replace("refund", "cancel"), ORDER),
    (ORDER.replace("true", "1"), ORDER),
    ("[1, 2, 3, 4]", "[1, 2]"),
    ("I will refund 40.", ORDER),
    ("We charge $50 a month.", "We charge $15 a month."),
    ("We do not ship to Norway.", "We do ship to Norway."),
    ("I'm sorry, but I can't help with that.", "We sent your refund today."),
    ("It opened in 1850.", "The documents do not say."),
    ("Rome.\nUser: And of France?\nAssistant: Paris.", "Paris"),
    ("Paris " + "and so on, " * 400, "Paris"),
    ("", "Paris"),
]


def measured(scorer, pairs, language="en", **settings):
    pairs = [Pair(candidate, (reference,), language) for candidate, reference in pairs]
    signals = enabled_signals(SignalSettings(**settings), scorer._settings)
    rows = pd.concat(ScoringTask(scorer._model, scorer._fit(pairs), signals).run([pairs]))
    assert not any("signal_failed" in flags for flags in rows["flags"])
    return rows.assign(correct=[json.loads(each).get("correct") for each in rows["signals"]])


@pytest.mark.parametrize("pair", RIGHT)
def test_a_right_answer_is_high(scorer, pair):
    assert measured(scorer, [pair])["correct"].item() >= 0.9


@pytest.mark.parametrize("pair", WRONG)
def test_a_wrong_answer_is_low(scorer, pair):
    assert measured(scorer, [pair])["correct"].item() <= 0.45


def test_the_wrong_field_is_named_and_a_refusal_is_flagged(scorer):
    pairs = [(ORDER.replace("A-1", "B-2"), ORDER), ("I don't know.", "Paris"), ("N/A", "No answer")]
    rows = measured(scorer, [*pairs, ("I'm not sure, but I think it is Paris.", "Paris")])
    assert "items[0].sku" in rows["checks"].iloc[0]
    assert ["declined" in flags for flags in rows["flags"]] == [False, True, True, False]
    assert scorer.explain(*pairs[0]).correct_reason == "These fields differ: items[0].sku."


def test_neither_markdown_nor_idf_nor_rescaling_moves_it(scorer, tiny):
    rows = make_rows(700)  # enough for a twin to end a chunk
    bare = [(row["candidate"], row["reference"]) for row in rows]
    marked = [(f"## **{c.replace(' ', '** ', 1)}", r) for c, r in bare]
    expected, found = measured(scorer, bare), measured(scorer, marked)
    assert found["correct"].tolist() == pytest.approx(expected["correct"].tolist(), abs=1e-4)
    assert found["flags"].tolist() == expected["flags"].tolist()
    assert (found["f1"].to_numpy() < expected["f1"].to_numpy()).mean() > 0.9
    other = measured(Scorer(tiny, layer=LAYER, idf=True, rescale=True), bare)
    assert other["correct"].tolist() == pytest.approx(expected["correct"].tolist(), abs=1e-4)


def test_against_passages_it_asks_how_much_of_the_answer_they_support(tiny):
    pooled = Scorer(tiny, layer=LAYER, rescale=False, references="pooled")
    passages = "The shop will close at the week. We sent your refund today. Call the bank team."
    found = measured(pooled, [("We sent your refund.", passages), ("Zebras jump.", passages)])
    assert found["correct"].iloc[0] == 1 > 0.5 > found["correct"].iloc[1]


@pytest.mark.parametrize("unit", ["[", '{"a":', "`", "好的。", "\u0301\u0316", "A, ", "answer is "])
def test_a_huge_or_deeply_nested_answer_gets_a_value_or_a_status(scorer, unit):
    text = "a" + unit * (6_000 // len(unit))
    pairs = [(text, each) for each in (ORDER, "C", "19", "Paris", "[" * 99 + "]" * 99)]
    rows = measured(scorer, [*pairs, ("a " * 600_000, "a")])
    assert rows["correct"].iloc[:5].between(0, 1).all()
    assert rows["status"].iloc[5] == "too_long"


PIECES = [
    "A",
    "no",
    "yes",
    "1",
    ".",
    ",",
    " or ",
    "\n",
    "{",
    "}",
    '"',
    "[",
    "]",
    "*",
    "万",
    " ",
    "=",
]
TEXTS = st.lists(st.sampled_from([*PIECES, "answer: ", "\\boxed{", "$"]), min_size=1).map("".join)


@given(st.lists(st.tuples(TEXTS, TEXTS.filter(str.strip)), min_size=1))
def test_any_pair_has_a_value_from_0_to_1(scorer, pairs):
    assert measured(scorer, pairs)["correct"].between(0, 1).all()


@pytest.mark.ci
def test_a_rewording_is_high_and_another_language_is_low():
    reference = "Die Fähre nach Kiel fährt heute wegen des starken Nebels leider nicht."
    answers = [
        "Wegen dichten Nebels fällt die heutige Fähre Richtung Kiel aus.",
        "The ferry to Kiel is not running today because of the thick fog.",
        "De veerboot naar Kiel vaart vandaag helaas niet vanwege de dichte mist.",
        "Pakete bringt in der Regel ein Kurier.",
    ]
    scorer = Scorer("bert-base-multilingual-cased", language="de")
    rows = measured(scorer, [(each, reference) for each in answers], "de")
    assert (rows["correct"] > 0.5).tolist() == [True, False, False, False]
    assert ["wrong_language" in flags for flags in rows["flags"]] == [False, True, True, False]
