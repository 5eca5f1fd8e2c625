"""Each kind of value: the same value in another form is equal, and another value is different."""

import pytest

from bertscore_udf.grader.values import compare_values


def result(reference, answer, question="", language="en", tolerance=None):
    comparison = compare_values(question, answer, reference, language, tolerance)
    return comparison and comparison.result


# The reference, a right answer and a wrong one.
ENGLISH = [
    ("1,250", "We shipped 1250 crates.", "We shipped 1,205 crates."),
    ("-8", "It fell to -8.", "It rose to 8."),
    ("-2.5%", "Sales decreased by 2.5%.", "Sales increased by 2.5%."),
    ("0.75", "Three quarters.", "Two thirds."),
    (r"\frac{1}{5}", "The chance is 20%.", "The chance is 50%."),
    (r"\boxed{16}", "Thanks for your 2 questions. It is 16.", "It is 61."),
    ("4 working days", "Allow four working days.", "Allow 6 working days."),
    ("B", "Answer: B) Vitamin C", "Answer: C) Vitamin B"),
    ("57", "Fifty-seven.", "Seventy-five."),
    ("3/8", "It is 0.375.", "It is 8/3."),
    ("2.5", "Add 2½ cups.", "Add 2¼ cups."),
    ("10000", "About 10⁴ cells.", "About 10³ cells."),
    ("6.1e-4", "It is 6.1 × 10^-4.", "It is 6.1 × 10^4."),
    ("$7,300mn", "Sales were $7.3 billion.", "Sales were $7.3 million."),
    ("500000", "It costs 5 lakh.", "It costs 5 crore."),
    ("0.45", "The rate is 45%.", "The rate is 4.5%."),
    ("2.5 kg", "It weighs 2,500 g.", "It weighs 2.5 lb."),
    ("90 minutes", "It takes 1.5 hours.", "It takes 90 seconds."),
    ("6 episodes", "The season has six episodes.", "The season has 9 episodes."),
    ("2 percentage points", "It rose 200 basis points.", "It rose 2%."),
    ("at most 5", "You can bring no more than 5.", "You must bring at least 5."),
    ("31 BC", "It was fought in 31 BCE.", "It was fought in 31 AD."),
    ("18:45", "We close at 6:45 pm.", "We close at 6:45 am."),
    ("1993", "It opened on 4 May 1993 with 12 shops.", "It opened on 4 May 1994."),
    ("2024-02-09", "It is due on February 9th, 2024.", "It is due on 2 September 2024."),
    ("May 2021", "It began on 3 May 2021.", "It began in June 2021."),
    ("2024-02-09T14:30:00Z", "On 9 Feb 2024 at 2:30 pm.", "On 9 Feb 2024 at 3:30 pm."),
    (r"\frac{5}{6}", r"So we get $\boxed{\dfrac{10}{12}}$.", r"So we get $\boxed{\frac{6}{5}}$."),
    (r"2\sqrt{2}", "The diagonal is √8.", r"The diagonal is $3\sqrt{2}$."),
    ("(x+1)^2", "It expands to x² + 2x + 1.", "It expands to x^2 + 1."),
    ("x >= 3", r"So $3 \le x$.", "So x > 3."),
    ("[1, 5)", r"The domain is $[1, 5)$.", "The domain is (1, 5]."),
    (r"\{1, 4\}", r"The set is $\{4, 1\}$.", r"The set is $\{1, 3\}$."),
    ("5", r"It is $\boxed{\sqrt{25}}$.", r"It is $\boxed{5\pi}$."),
    ("D", "The answer is D since it fits.", "A cat is a mammal, so the answer is B."),
    ("A, D", "D and A are right.", "A, B and D"),
    ("BC", "The answers are C and B.", "Answer: B"),
    ("No", "No, it is not covered.", "Yes, and there is no limit."),
    ("Yes", "Yes this works.", "No, sorry."),
    ("false", "That is not true.", "True."),
    ("O-", "His group is O-.", "His group is O+."),
    ("F#", "It is written in F#.", "It is written in C#."),
    ("v2.10.1", "We run 2.10.1 now.", "We run v2.1.10 now."),
    ("INV-0042", "Your invoice is inv-0042.", "Your invoice is INV-0024."),
    ("] ) >", "It ends with ] ) >", "It ends with ) ] >"),
    ("3, 8, 13", "They are 13, 3 and 8.", "They are 3, 8, 13 and 21."),
    ("2 + 3 = 5 pens\n5 * 4 = 20 pens\nA: 20", "4 * 5 = 20\nA: 20", "20 + 4 = 24\nA: 24"),
]
ABROAD = [
    ("de", "42", "Es sind zweiundvierzig Tage.", "Es sind vierundzwanzig Tage."),
    ("de", "1.234,50 €", "Es kostet 1234,5 Euro.", "Es kostet 1.432,50 €."),
    ("de", "2021-03-05", "Es war am 5. März 2021.", "Es war am 03.05.2021."),
    ("fr", "1er août 2020", "C'était le 01/08/2020.", "C'était le 1er avril 2020."),
    ("fr", "3000000", "Il y a 3 millions d'habitants.", "Il y a 3 milliards d'habitants."),
    ("es", "2020-01-17", "Fue el 17 de enero de 2020.", "Fue el 17 de junio de 2020."),
    ("es", "Sí", "Sí, se puede.", "No, no se puede."),
    ("ru", "2018-10-02", "Это было 2 октября 2018 года.", "Это было 2 ноября 2018 года."),
    ("zh", "35", "一共有三十五个。", "一共有五十三个。"),
    ("zh", "B", "选项A不正确，答案是B。", "答案是D。"),
    ("ja", "2022-07-01", "2022年7月1日です。", "2022年1月7日です。"),
]


@pytest.mark.parametrize(
    ("language", "reference", "right", "wrong"), [("en", *row) for row in ENGLISH] + ABROAD
)
def test_a_value_is_compared_whatever_its_form(language, reference, right, wrong):
    assert result(reference, reference, language=language) == "equal"
    assert result(reference, right, language=language) == "equal"
    assert result(reference, wrong, language=language) == "different"


@pytest.mark.parametrize(
    "reference",
    ["", "Lisbon", "Vitamin A", "50 Cent", "One Direction", "Apollo 11", "The fee is $5 a month."],
)
def test_a_name_or_a_sentence_is_no_value(reference):
    assert result(reference, "It is 5, or B, in May 2020.") is None


@pytest.mark.parametrize(
    ("reference", "answer", "expected"),
    [
        ("18.42", "18.41", "close"),
        ("$1,500", "$1,495", "close"),
        ("0.3%", "0.34%", "close"),
        ("0.6", "59.9%", "equal"),  # the reference is this figure, rounded
        ("18.42", "19.1", "different"),
        ("1999", "1998", "different"),
        ("365 days", "366 days", "different"),
        ("90210", "90211", "different"),
    ],
)
def test_a_measurement_can_be_close_but_a_year_a_code_or_a_count_cannot(
    reference, answer, expected
):
    assert result(reference, answer) == expected


def test_a_tolerance_decides_close_figures():
    assert result("200.00", "203", tolerance=0.02) == "equal"
    assert result("200.00", "200.5", tolerance=0.001) == "different"
    assert result("200.00", "200.5", tolerance=0) == "different"
    assert result("1999", "1998", tolerance=0.02) == "different"


def test_the_question_gives_the_scale():
    question = "What was the revenue, in USD millions?"
    assert result("$4200", "It was $4.2 billion.", question) == "equal"
    assert result("$420.00", "It was $419.6 million.", question) == "close"
    assert result("$4200", "It was $4.2 million.", question) == "different"


def test_the_question_gives_the_texts_of_the_options():
    question = "Which is a metal?\nA) Neon\nB) Tin\nC) Argon"
    assert result("B", "It is tin.", question) == "equal"
    assert result("B", "It is argon.", question) == "different"
    assert result("Tin", "The answer is B.", question) == "equal"


def test_order_matters_where_the_question_asks_for_one():
    question = "Sort these words: pear, fig, lime"
    assert result("fig, lime, pear", "The order is fig, lime, pear.", question) == "equal"
    assert result("fig, lime, pear", "lime, fig, pear", question) == "different"
    assert result("1, 4, 9", "9, 4, 1", "Put the squares in ascending order.") == "different"


def test_a_version_is_no_decimal():
    assert result("3.10", "3.1", "Which version do we need?") == "different"
    assert result("3.10", "3.1", "What is the ratio?") == "equal"


def test_a_less_exact_date_is_not_decided():
    assert result("12 June 2015", "It was in June 2015.") is None


def test_a_yes_in_other_words_is_not_decided():
    assert result("Yes", "The plan covers it.") is None
    assert result("No", "I have no idea.") is None


def test_the_reason_gives_both_values():
    comparison = compare_values("", "I count 41.", "42", "en", None)
    assert comparison.reason == "The answer gives 41, and the reference is 42."
