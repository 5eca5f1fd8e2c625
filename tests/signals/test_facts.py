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
        ("The fee is waived.", "The fee of $25 is waived."),
        ("It is on the third floor.", "It is on the fifth floor."),
    ],
    "date": [
        ("It ships on March 3rd.", "It ships on March 13th."),
        ("It ships in May.", "It ships in June."),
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
        ("zh", "2031年3月3日发货", "2031年3月4日发货", ["date"]),
    ],
)
def test_digits_are_checked_in_every_language(language, candidate, reference, expected):
    assert flags(candidate, reference, language) == expected


def test_what_differed_is_kept():
    found = FactChecks().check("Pay $450 by 3 May.", ["Pay $45 by 3 May."], "en")
    assert found == {"number": (["$450"], ["$45"])}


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
