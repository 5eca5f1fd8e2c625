"""What must not move a grade. By words in the quick lane, and with the real model in CI."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bertscore_udf import check
from tests.grader.support import graded
from tests.support import LAYER

GRADERS = pytest.mark.parametrize(
    "grader", ["words", pytest.param("entailment", marks=pytest.mark.ci)]
)
CITIES = st.lists(st.sampled_from(["Graz", "Turin", "Ghent", "Malmo"]), min_size=3, unique=True)
GREETINGS = st.sampled_from(
    ["", "Hello! ", "Hi Sam, ", "Thanks for asking. ", "Great question!\n\n", "Good morning.\n"]
)
SIGN_OFFS = st.sampled_from(
    [
        "",
        " Have a lovely day.",
        "\nCategory: general",
        " Let me know if you need anything else!",
        "\n\nKind regards,\nThe support team",
        " I hope this helps.",
    ]
)
QUESTION = "From which city does the oak desk ship?"


@GRADERS
@settings(max_examples=6)
@given(greeting=GREETINGS, sign_off=SIGN_OFFS)
def test_a_greeting_or_a_sign_off_does_not_fail_a_night(tiny, grader, greeting, sign_off):
    forms = [
        ("The {} ships from Graz.", "We send the {} out of Graz."),
        ("Graz", "The {} comes from Graz."),
        ("12", "There are 12 in each {} box."),
        ("The {} can be returned within a month.", "You may send the {} back for one month."),
    ]
    things = ["desk", "lamp", "sofa", "rug", "shelf", "bed", "stool", "clock", "vase", "crate"]
    old = [
        {
            "id": f"{thing}{at}",
            "reference": reference.format(thing),
            "candidate": answer.format(thing),
        }
        for thing in things
        for at, (reference, answer) in enumerate(forms)
    ]
    new = [row | {"candidate": greeting + row["candidate"] + sign_off} for row in old]
    result = check(new, old, model=tiny, layer=LAYER, rescale=False, idf=False, grader=grader)
    assert result.verdict != "fail"
    assert result.scores["correct"].mean() > result.earlier_scores["correct"].mean() - 0.01


@GRADERS
@settings(max_examples=10)
@given(cities=CITIES, reference=st.sampled_from(["{}", "The oak desk ships from {}."]))
def test_echoing_the_question_does_not_raise_a_grade(scorer, grader, cities, reference):
    answer = f"It is sent from {cities[1]}."
    answers = [answer, f"{QUESTION} {answer}", f"{answer} {QUESTION.lower()}", QUESTION]
    rows = [(text, reference.format(cities[0]), QUESTION) for text in answers]
    alone, *echoed = graded(scorer, rows, grader=grader)["correct"]
    assert max(echoed) <= alone + 1e-4 < 0.5


@GRADERS
@settings(max_examples=10)
@given(
    guesses=CITIES | st.lists(st.integers(10, 99).map(str), min_size=3, max_size=3, unique=True),
    form=st.sampled_from(["{}, {} or {}", "It could be {}, {} or {}.", "Either {} or {}."]),
    right=st.integers(0, 1),
)
def test_adding_guesses_does_not_raise_a_grade(scorer, grader, guesses, form, right):
    rows = [(answer, guesses[right]) for answer in (guesses[1 - right], form.format(*guesses))]
    one_wrong_guess, several = graded(scorer, rows, grader=grader)["correct"]
    assert several <= one_wrong_guess
    assert several < 0.5
