import pytest
from hypothesis import given
from hypothesis import strategies as st

from bertscore_udf.signals.facts import FactChecks
from tests.support import shared_rows

DIFFERENT = {
    "number": [
        ("The fee is $19.99 a month.", "The fee is $91.99 a month."),
        ("Take two tablets.", "Take three tablets."),
        ("Take one tablet.", "Take 2 tablets."),
        ("Take it twice a day.", "Take it once a day."),
        ("It costs €30.", "It costs $30."),
        ("Allow 5 days.", "Allow 5 weeks."),
        ("It is 4 km away.", "It is 4 miles away."),
        ("Sales were 3 million.", "Sales were 3 billion."),
        ("The balance is -40.", "The balance is 40."),
        ("We open at 9 pm.", "We open at 9 am."),
        ("It rose from 10 to 20.", "It rose from 20 to 10."),
        ("We keep 3 goats and 9 hens.", "We keep 9 goats and 3 hens."),
        ("Your code is 12345678901234567891.", "Your code is 12345678901234567892."),
        ("The risk is 0·048.", "The risk is 0·084."),
        ("1. Pay $5. 2. Wait 3 days.", "1. Pay $5. 2. Wait 4 days."),
        ("It is on the third floor.", "It is on the fifth floor."),
        ("You get 20 days [rules.pdf#page=25].", "You get 25 days [rules.pdf#page=20]."),
        ('{"seats": [12]}', '{"seats": [14]}'),
        ("The answer is [12]", "The answer is [14]"),
        ("It was ‑6 °C.", "It was 6 °C."),
        ("Take 3.4 mg.", "Take 3 mg."),
        ("It rose by 12.4%.", "It rose by 12.34%."),
    ],
    "date": [
        ("It ships on March 3rd.", "It ships on March 13th."),
        ("It opened in May 1984.", "It opened in June 1984."),
        ("It ships in May.", "It ships in June."),
        ("It ends on 2031‑09‑04.", "It ends on 2031-04-09."),
        ("Due 1 Feb 2030.", "Due 1 Feb 2031."),
        ("Come on Fridays.", "Come on Mondays."),
        ("It arrives tomorrow.", "It arrives today."),
        ("Due on 25/03/2031.", "Due on 2031-03-26."),
    ],
    "negation": [
        ("This is refundable.", "This is non-refundable."),
        ("The item is available.", "The item is unavailable."),
        ("We never share your data.", "We share your data."),
        ("There is no fee.", "There is a fee."),
        ("It won't be charged.", "It will be charged."),
        ("Yes, you can.", "No, you can't."),
        (
            "Fire is not covered, but theft is insured.",
            "Fire is covered, but theft is not insured.",
        ),
        ("The plan doesn't include dental.", "The plan covers dental."),
        (
            "After the storm last week the depot in the old town "
            "did not ship the spare filters to any customer.",
            "After the storm last week the depot in the old town "
            "sent the spare filters to every customer.",
        ),
        ("Pay before the parcel arrives.", "Pay after the parcel arrives."),
        ("The price includes tax.", "The price excludes tax."),
    ],
}
HARMLESS = [
    ("It costs twenty-five dollars.", "It costs $25."),
    ("One hundred and five people came.", "105 people came."),
    ("A dozen eggs.", "12 eggs."),
    ("Allow two weeks.", "Allow 14 days."),
    ("Wait half an hour.", "Wait 30 minutes."),
    ("It lasts one year.", "It lasts 12 months."),
    ("It weighs 1.1 kg.", "It weighs 1,100 grams."),
    ("Up 5 percent.", "Up 5.0%."),
    ("We raised $3k.", "We raised 3,000 USD."),
    ("We close at 5 pm.", "We close at 17:00."),
    ("Ages 10-20.", "Ages 10 to 20."),
    ("Both doors open.", "The two doors open."),
    ("On the 2nd floor.", "On the second floor."),
    ("Due March 3rd, 2031.", "Due on the third of March 2031."),
    ("Due 04/09/2031.", "Due 9 April 2031."),
    ("Due 4 Sept.", "Due September 4, 2031."),
    ("They may march.", "They might walk."),
    ("You cannot pay here.", "You can’t pay here."),
    ("It is impossible.", "It is not possible."),
    ("We found nothing.", "We did not find anything."),
    ("The soup has no sugar.", "The soup is sugar-free."),
    ("It is not only cheap but good.", "It is cheap and good."),
    ("See https://help.example.com/kb/4411?v=2.", "See the help page."),
    ("Write to desk24@example.com or see example.com/p/77.", "Write to us."),
    ("1. Open the app. 2. Tap on pay.", "Open the app, and tap on pay."),
    ("**1.** Open the app.\n- 2) Tap on pay.\nStep 3: Wait.", "Open the app, tap on pay and wait."),
    ("It is a metal [12].", "It is a metal."),
    ("It came out in May 1984.", "1984"),
    ("July 4 , 1960", "In 1960."),
    ("The risk is 0·048.", "The risk is 0,048."),
    ("The risk is 0·048.", "The risk is 0.048."),
    ("In the 1980s.", "In the 80s."),
    ("It is covered [rules.pdf#page=7].", "It is covered.\n[rules-3.pdf]"),
    ("It is covered (Source: Handbook, p. 12) [doc2].", "It is covered【4:0†source】."),
    ("It is covered[^1^][2] (Lee et al., 2020).", "It is covered, see plan_2031.docx."),
    ("The margin was 27.5%.", "The margin was 0.275."),
    ("The margin was 12.34%.", "The margin was 12.3%."),
    (r"It holds \boxed{7{,}250} litres.", r"It holds $7\,250$ litres."),
    (r"It costs \$1{,}200, or $5\%$.", "It costs $1200, or 5%."),
    ("It was ‑6 °C.", "It was -6 °C."),
    ("We cross the road.", "We go across the road."),
]


def flags(candidate, reference, language="en", **options):
    references = [reference] if isinstance(reference, str) else reference
    return list(FactChecks(**options).check(candidate, references, language))


@pytest.mark.parametrize(
    ("flag", "pair"), [(f, pair) for f, pairs in DIFFERENT.items() for pair in pairs]
)
def test_a_differing_fact_is_flagged_either_way_round(flag, pair):
    assert flags(*pair) == flags(*pair[::-1]) == [flag]


@pytest.mark.parametrize("pair", HARMLESS)
def test_another_spelling_is_not_flagged(pair):
    assert flags(*pair) == flags(*pair[::-1]) == []


@pytest.mark.parametrize(
    ("language", "candidate", "reference", "expected"),
    [
        ("de", "Es kostet 1.250,50 Euro.", "Es kostet 1250,5 Euro.", []),
        ("de", "Es kostet 45 Euro.", "Es kostet 54 Euro.", ["number"]),
        ("de", "Zwei Tage.", "2 Tage.", []),
        ("fr", "Il y a 10 000 places.", "Il y a 10000 places.", []),
        ("ar", "السعر ٤٥٠ درهم", "السعر 450 درهم", []),
        ("hi", "कीमत ४५० है", "कीमत 540 है", ["number"]),
        ("zh", "退款3万元", "退款30000元", []),
        ("ja", "料金は3万5000円です。", "料金は35,000円です。", []),
        ("zh", "共 54 亿支（P＜0.05，0.01）", "共54亿支（P＜0.05、0.01）", []),
        ("ja", "1億2千万人", "120,000,000人", []),
        ("ja", "予算は3億円です。", "予算は3兆円です。", ["number"]),
        ("ko", "요금은 3만 5천 원입니다.", "요금은 35,000원입니다.", []),
        ("zh", "2031年3月3日发货", "2031年3月4日发货", ["date"]),
    ],
)
def test_digits_are_checked_in_every_language(language, candidate, reference, expected):
    assert flags(candidate, reference, language) == expected


def test_an_extra_figure_is_no_fault_but_a_lost_one_is():
    assert flags("The fee of $25 is waived from 3 March.", "The fee is waived.") == []
    assert flags("The fee is waived.", "The fee of $25 is waived.") == ["number"]
    assert flags("It came out in May 1985.", "1984") == ["number"]


@pytest.mark.parametrize("text", ["5 " + "billion " * 35, "five " + "trillion dozen " * 200])
def test_a_number_past_any_float_is_checked(text):
    assert flags(f"It costs {text}", "It costs 5.") == ["number"]


def test_the_rules_spare_accepted_answers_and_find_wrong_numbers():
    accepted = [row for row in shared_rows("data/nq301_answers.jsonl.gz") if row["human_label"]]
    assert sum(bool(flags(r["candidate"], r["references"])) for r in accepted) <= 0.08 * len(
        accepted
    )
    for error, least in (("number", 0.95), ("negation", 0.85)):
        rows = [r for r in shared_rows("data/demetr_facts.jsonl.gz") if r["error"] == error]
        assert sum(bool(flags(r["candidate"], r["reference"])) for r in rows) >= least * len(rows)


@pytest.mark.parametrize(
    ("candidate", "reference", "is_right"),
    [
        ("Sales were $2,340 million.", "2340", True),
        ("Sales were 5.", "5 million", False),
        ("Two trays hold 16, and 3 break. Answer: 13", "2 * 8 = 16. 16 - 3 = 13\n#### 13", True),
        ("She keeps 10 a day, so 50 in all.", "12 * 5 = 60, and 60 - 10 = 50 dollars.", True),
        ("There are 3 * 8 = 24 seats. With 2 buses that is 48.", "24", False),
        ("He has 15, and gives half of 30 away. Answer: 0", "15", False),
        ("He has 15 and loses 5, so 10 are left.", "15", False),
        (r"It could be 24, but it is $\boxed{48}$.", "24", False),
    ],
)
def test_a_figure_is_held_against_the_answers_final_one(candidate, reference, is_right):
    assert flags(candidate, reference) == ([] if is_right else ["number"])


def test_what_differed_is_kept():
    found = FactChecks().check("Pay $450 by 3 May.", ["Pay $45 by 3 May."], "en")
    assert found == {"number": (["$450"], ["$45"], 0)}


def test_any_reference_clears_a_flag_and_passages_may_say_more():
    assert flags("It costs $5.", ["It costs $6.", "The price is five dollars."]) == []
    passages = ["It costs $5.", "It was built in 1990."]
    assert flags("It costs $5.", "\n".join(passages), pooled=True) == []
    assert flags("It costs $7.", "\n".join(passages), pooled=True) == ["number"]


def test_terms_match_whole_words_in_any_case():
    terms = {"required": ["APR", "年利率"], "banned": ["risk free", "C++"]}
    assert flags("The apron rate.", "The apr rate.", **terms) == ["term"]
    assert flags("The rate.", "A rate.", **terms) == []
    assert flags("It is RISK\nfree.", "It is safe.", **terms) == ["term"]
    assert flags("利率很低", "这个年利率很低", "zh", **terms) == ["term"]


@given(
    st.text("0123456789.,:-/$% aepmnotwMy'万", max_size=40) | st.text(),
    st.sampled_from(["en", "de"]),
)
def test_any_text_is_checked_and_agrees_with_itself(text, language):
    assert flags(text + " ", text, language) == []


def test_the_invented_pairs():
    for row in shared_rows("expected/facts.jsonl"):
        assert (flags(row["candidate"], row["reference"]) or ["none"]) == [row["expect"]], row["id"]


@pytest.mark.parametrize("name", ["bio_mqm", "ted_mqm"])
def test_at_most_three_percent_of_acceptable_translations_are_flagged(name):
    rows = [
        r
        for r in shared_rows(f"data/{name}.jsonl.gz")
        if r["language"] == "en" and r["human_label"]
    ]
    assert (
        0 < sum(bool(flags(row["candidate"], row["reference"])) for row in rows) <= 0.03 * len(rows)
    )


@pytest.mark.parametrize(
    ("reference", "same", "other"),
    [
        ("3/4", "0.75", "4/3"),
        ("0.6", "59.90%", "55%"),
        ("Sales were $5,100mn.", "Sales were $5,100 million.", "Sales were $5,100."),
        ("Add 1½ cups.", "Add 1.5 cups.", "Add 11 cups."),
        ("It holds 10⁴ cells.", "It holds 10,000 cells.", "It holds 104 cells."),
        ("It costs 3 lakh.", "It costs 300,000.", "It costs 3 crore."),
        ("It passed 5/9 tests.", "It passed 5 of 9 tests.", "It passed 4 of 9 tests."),
    ],
)
def test_the_same_number_in_another_form_is_not_flagged(reference, same, other):
    assert FactChecks().check(same, [reference], "en") == {}
    assert "number" in FactChecks().check(other, [reference], "en")
