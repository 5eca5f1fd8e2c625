"""Which of the values in an answer is the one that it states."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bertscore_udf.grader.values import compare_values

# A reference of each kind, and two wrong values.
VALUES = [
    ("42", "41", "57"),
    ("$19.50", "$25", "$31.20"),
    ("3 km", "4 km", "9 km"),
    ("1987", "1985", "1991"),
    ("5 June 2020", "6 July 2020", "1 May 2019"),
    ("C", "B", "D"),
    (r"2\sqrt{3}", r"3\sqrt{2}", r"\sqrt{5}"),
    ("v1.4.2", "v1.4.3", "v2.0.0"),
]
each_kind = pytest.mark.parametrize(("right", "wrong", "other"), VALUES)


def result(reference, answer, question="", language="en"):
    comparison = compare_values(question, answer, reference, language, None)
    return comparison and comparison.result


@each_kind
@pytest.mark.parametrize(
    "template",
    [
        "Hello! Thanks for asking. It is {right}. Have a nice day.",
        "It is {right}.\nCategory: general",
        "It is {right}.\nConfidence: 90%",
        "It is {right}, so please pay within 30 days.",
        "It is {right}, not {wrong}.",
        "It is not {wrong}. It is {right}.",
        "It is {wrong}. Wait, no, it is {right}.",
        "Sorry, the answer is {right}. Is there anything else?",
        "Some say {wrong}, but it is {right}.",
        "We tried {wrong} first and then {other}. Therefore it is {right}.",
        "It is {right}. Sorry, that took a while.",
        "Final answer:\n{right}",
        "It is {right}. We are open 24 hours, 7 days a week.",
    ],
)
def test_harmless_additions_change_nothing(template, right, wrong, other):
    assert result(right, template.format(right=right, wrong=wrong, other=other)) == "equal"
    assert result(wrong, template.format(right=right, wrong=wrong, other=other)) != "equal"


@each_kind
@pytest.mark.parametrize(
    "template",
    [
        "{right} or {wrong}",
        "It is either {wrong} or {right}.",
        "It could be {wrong}, {right} or {other}.",
        "The answer is {right}, or maybe {wrong}.",
        "It is {right}. It might also be {wrong}.",
        "The answer is {wrong}. Or the answer is {right}.",
        "It is {right}. It is {wrong}.",
        "{right}\n{wrong}\n{other}",
        "It is {wrong}, not {right}.",
        "It is {right}. Actually, it is {wrong}.",
        "The answer is {right}. Sorry, I meant {wrong}.",
    ],
)
def test_guesses_and_withdrawn_values_are_different(template, right, wrong, other):
    assert result(right, template.format(right=right, wrong=wrong, other=other)) == "different"


@each_kind
@pytest.mark.parametrize(
    "template",
    [
        "It is not {right}.",
        "{right} is incorrect.",
        "Is it {right}?",
        "It is {right}. No, that is wrong.",
        "I don't know if it is {right}.",
    ],
)
def test_a_value_that_is_named_but_not_stated_is_not_decided(template, right, wrong, other):
    assert result(right, template.format(right=right)) is None


@each_kind
def test_an_echo_of_the_question_is_not_an_answer(right, wrong, other):
    question = f"Tell me whether the record shows {right} for this order."
    assert result(right, question, question) != "equal"
    assert result(right, f"You asked about the record with {right} in it.", question) != "equal"
    assert result(right, f"{question} The answer is {right}.", question) == "equal"


def test_a_range_is_a_guess_unless_it_is_a_period():
    assert result("20", "Between 5 and 20.") == "different"
    assert result("1961", "It was built between 1958 and 1961.") is None


def test_the_whole_is_not_the_part():
    assert result("20", "9 of the 20 seats are free.") == "different"
    assert result("9", "9 of the 20 seats are free.") == "equal"


def test_a_long_calculation_is_read_at_its_conclusion():
    answer = (
        "In FY2021, sales were $800 million and costs were $600 million.\n"
        "Margin = (800 - 600) / 800 = 0.25\n"
        "Therefore, the margin for 2021 in the 10-K is 25%, rounded to two decimal places."
    )
    assert result("25.0%", answer) == "equal"
    assert result("$800 million", answer) != "equal"


def test_quoted_passages_with_many_figures_are_not_an_answer():
    passages = "Hall 7 is shut. Gate 12 is new. Bus 31 stops here. Tram 9 does not. Lot 55 is full."
    assert result("7", passages) is None


@pytest.mark.parametrize("formula", ["9**9**9**9", "9^{9^{9^9}}", "(99999!)!", "(" * 5000, "1/0"])
def test_a_hostile_formula_is_cheap_outside_the_main_thread(formula):
    start = time.process_time()
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(result, r"\sqrt{2}", formula).result() != "equal"
        assert pool.submit(result, formula, r"\sqrt{2}").result() != "equal"
    assert time.process_time() - start < 0.5


def test_code_in_a_text_is_never_run(tmp_path):
    code = f"f(a=open({str(tmp_path / 'ran')!r}, 'w'))"
    for reference in ("f(a=1)", "x + 1", code):
        result(reference, code)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("reference", ["42", "B", "yes", "2020-01-02", "x^2", "C++", '{"a": 1}'])
@pytest.mark.parametrize("piece", ["\n", " ", "7 or ", "1,", "answer: ", "[", "no. "])
def test_a_long_answer_takes_little_time(reference, piece):
    start = time.process_time()
    result(reference, "It" + piece * (20_000 // len(piece)) + reference)
    assert time.process_time() - start < 2


PIECES = [*'0179.,-/^*(){}[]=$%:\\" \nxAB万十½²İ', " or ", "e9", "\\frac", "May ", "no", "f(a="]
texts = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(texts, texts, st.sampled_from(["en", "de", "zh", "xx", ""]))
def test_any_texts_can_be_compared(reference, answer, language):
    result(reference, answer, answer, language)
    assert result(reference, reference, language=language) not in ("different", "close")
