"""`--grader words` through the UDF's own body."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bertscore_udf import Scorer
from tests.grader.support import graded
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
    ("Он вырос в Казани.", "Казань"),
    ("Please use e-mail.", "email"),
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
    ("hyperthyroidism", "hypertension"),
    ("Columbus", "Columbia"),
    ("Vitamin C", "Vitamin A"),
    ("The lamp is stocked at the depot in Porto.", "The lamp is stocked at the depot in Leeds."),
    ("日本的首都是东京。", "北京"),
    (ORDER.replace("refund", "cancel"), ORDER),
    (ORDER.replace("true", "1"), ORDER),
    ("[1, 2, 3, 4]", "[1, 2]"),
    ("I will refund 40.", ORDER),
    ("We charge $50 a month.", "We charge $15 a month."),
    ("We do not ship to Norway.", "We do ship to Norway."),
    ("I'm sorry, but I can't help with that.", "We sent your refund today."),
    (
        "Sorry, but the text does not say from where we ship the desk.",
        "We ship the desk from Graz.",
    ),
    ("It opened in 1850.", "The documents do not say."),
    ("Rome.\nUser: And of France?\nAssistant: Paris.", "Paris"),
    ("Paris " + "and so on, " * 400, "Paris"),
    ("", "Paris"),
]


@pytest.mark.parametrize("pair", RIGHT)
def test_a_right_answer_is_high(scorer, pair):
    assert graded(scorer, [pair])["correct"].item() >= 0.9


@pytest.mark.parametrize("pair", WRONG)
def test_a_wrong_answer_is_low(scorer, pair):
    assert graded(scorer, [pair])["correct"].item() < 0.5


def test_the_wrong_field_is_named_and_a_refusal_is_flagged(scorer):
    pairs = [(ORDER.replace("A-1", "B-2"), ORDER), ("I don't know.", "Paris"), ("N/A", "No answer")]
    rows = graded(scorer, [*pairs, ("I'm not sure, but I think it is Paris.", "Paris")])
    assert "items[0].sku" in rows["checks"].iloc[0]
    assert ["declined" in flags for flags in rows["flags"]] == [False, True, True, False]
    assert rows["outcome"][:3].tolist() == ["wrong", "declined", "right"]
    assert "items[0].sku" in scorer.explain(*pairs[0]).correct_reason


def test_neither_markdown_nor_idf_nor_rescaling_moves_it(scorer, tiny):
    rows = make_rows(100)
    bare = [(row["candidate"], row["reference"]) for row in rows]
    marked = [(f"## **{c.replace(' ', '** ', 1)}", r) for c, r in bare]
    expected, found = graded(scorer, bare), graded(scorer, marked)
    assert found["correct"].tolist() == pytest.approx(expected["correct"].tolist(), abs=1e-4)
    assert found["flags"].tolist() == expected["flags"].tolist()
    assert (found["f1"].to_numpy() < expected["f1"].to_numpy()).mean() > 0.9
    other = graded(Scorer(tiny, layer=LAYER, idf=True, rescale=True), bare)
    assert other["correct"].tolist() == pytest.approx(expected["correct"].tolist(), abs=1e-4)


def test_against_passages_it_asks_how_much_of_the_answer_they_support(tiny):
    pooled = Scorer(tiny, layer=LAYER, rescale=False, references="pooled")
    passages = "The shop will close at the week. We sent your refund today. Call the bank team."
    found = graded(pooled, [("We sent your refund.", passages), ("Zebras jump.", passages)])
    assert found["correct"].iloc[0] == 1 > 0.5 > found["correct"].iloc[1]


@pytest.mark.parametrize("unit", ["[", '{"a":', "`", "好的。", "\u0301\u0316", "A, ", "answer is "])
def test_a_huge_or_deeply_nested_answer_gets_a_value_or_a_status(scorer, unit):
    text = "a" + unit * (6_000 // len(unit))
    pairs = [(text, each) for each in (ORDER, "C", "19", "Paris", "[" * 99 + "]" * 99)]
    rows = graded(scorer, [*pairs, ("a " * 600_000, "a")])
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
    assert graded(scorer, pairs)["correct"].between(0, 1).all()


def test_an_answer_in_another_language_is_wrong(scorer):
    reference = "Die Fähre nach Kiel fährt heute wegen des starken Nebels leider nicht."
    answers = [
        reference.replace("leider ", ""),
        "The ferry to Kiel is not running today in this fog.",
    ]
    rows = graded(scorer, [(answer, reference) for answer in answers], "de")
    assert rows["outcome"].tolist() == ["right", "wrong"]
    assert ["wrong_language" in flags for flags in rows["flags"]] == [False, True]


@pytest.mark.parametrize(
    ("tolerance", "outcome", "is_unsure"),
    [(None, "right", True), (0.01, "right", False), (0, "wrong", False)],
)
def test_a_close_figure_is_unsure_unless_a_tolerance_decides(scorer, tolerance, outcome, is_unsure):
    row = graded(scorer, [("It is 31.47.", "31.48")], tolerance=tolerance).iloc[0]
    assert (row["outcome"], "unsure" in row["flags"]) == (outcome, is_unsure)


def test_the_same_value_in_another_form_has_no_flag(scorer):
    rows = graded(
        scorer, [("It is 0.25.", "1/4"), ("On 9 May 2021.", "2021-05-09"), ("0.5", "1/4")]
    )
    assert rows["flags"].tolist() == [[], [], ["number"]]


def test_with_references_all_each_one_is_required(scorer):
    facts = ("The desk ships from Graz", "Assembly is included")
    pairs = [
        ("The desk ships from Graz", facts),
        ("Assembly is included. It ships from Graz.", facts),
    ]
    assert graded(scorer, pairs)["outcome"].tolist() == ["right", "right"]
    pairs.append(("Assembly is included. Pay later. The desk ships from Graz.", facts))
    rows = graded(scorer, pairs, references="all")
    assert rows["outcome"].tolist() == ["wrong", "right", "right"]
    assert 'It lacks "Assembly is included"' in rows["reason"].iloc[0]


def test_the_words_of_the_question_earn_nothing(scorer):
    question, reference = "Who signs off on travel over the limit?", "Finance signs off on travel."
    answers = [question.lower(), "Someone signs off on travel over the limit.", "Finance does."]
    rows = graded(scorer, [(answer, reference, question) for answer in answers])
    assert rows["outcome"].tolist() == ["wrong", "wrong", "right"]
    assert not any("limit" in reason for reason in rows["reason"])
