"""Compares dates, with a time of day if the reference has one."""

import re

from bertscore_udf.grader.values.comparison import UNDECIDED, Comparison, Result, Row
from bertscore_udf.grader.values.figures import compare_figures
from bertscore_udf.grader.values.statements import Mention, compare_stated, without_echo
from bertscore_udf.signals.facts.asides import plain_figures, without_citations
from bertscore_udf.signals.facts.dates import Date, Reading, take_dates
from bertscore_udf.signals.facts.spellings import with_english_months

_DIGIT = re.compile(r"\d")
_ISO_TIME = re.compile(r"(?<=\d\d-\d\d)T(\d\d:\d\d)(?::00(?:\.0+)?)?Z?")
_BESIDE_A_DATE = re.compile(
    r"(?:on|in|am|le|el|the|[a-z]{3,6}day|года?|г|at|um|[\s.,;])*"
    r"(?P<time>\d\d?:\d\d(?: ?[ap]\.?m\.?)?|\d\d? ?[ap]\.?m\.?)?",
    re.I,
)


def compare_dates(row: Row) -> Comparison | None:
    if not _DIGIT.search(row.reference):
        return None
    reference, dates = _read_dates(row.reference, row.language)
    if len(dates) != 1:
        return None
    wanted = dates[0]
    rest = _BESIDE_A_DATE.fullmatch(reference.replace(wanted.text, " "))
    if rest is None:
        return None
    text, dates = _read_dates(without_echo(row.answer, row.question), row.language)
    asked = {date.readings for date in _read_dates(row.question, row.language)[1]}
    mentions = [
        Mention(*date.span, date.readings, date.readings in asked and date.text != text.strip("."))
        for date in dates
    ]
    comparison = compare_stated(
        text, mentions, lambda readings: _compare(readings, wanted.readings), row.reference
    )
    if comparison.result != "equal" or not rest["time"]:
        return comparison
    time = compare_figures(row._replace(answer=take_dates(text, True)[1], reference=rest["time"]))
    return time if time and time.result != "close" else UNDECIDED


def _read_dates(text: str, language: str) -> tuple[str, list[Date]]:
    text = _ISO_TIME.sub(r" \1", without_citations(plain_figures(text)))
    text = with_english_months(text, language)
    dates = [date for date in take_dates(text, english=True)[0] if date.readings]
    for index, date in enumerate(dates):
        # 04/09/2031 may be either way round only in English. Elsewhere the day is first.
        is_ambiguous = len({month for _, month, _ in date.readings}) > 1
        if is_ambiguous and (language != "en" or "." in date.text):
            dates[index] = date._replace(readings=date.readings[1::2])
    return text, dates


def _compare(given: tuple[Reading, ...], wanted: tuple[Reading, ...]) -> Result:
    if len(given) > 1 and len(wanted) > 1:  # written the same way, so read the same way
        given, wanted = given[:1], wanted[:1]
    result: Result = "different"
    for given_reading in given:
        for wanted_reading in wanted:
            parts = list(zip(given_reading, wanted_reading, strict=True))
            if all(target in (None, part) for part, target in parts):  # it may be more exact
                return "equal"
            if all(None in (part, target) or part == target for part, target in parts):
                result = "undecided"
    return result
