"""Compares figures: counts, amounts, years and times of day."""

import re
from functools import lru_cache
from math import isclose
from typing import NamedTuple

from bertscore_udf.grader.values.comparison import UNDECIDED, Comparison, Result, Row
from bertscore_udf.grader.values.statements import Mention, compare_stated, without_echo
from bertscore_udf.memo import text_cache
from bertscore_udf.signals.facts import english
from bertscore_udf.signals.facts.asides import plain_figures, without_asides
from bertscore_udf.signals.facts.dates import take_dates
from bertscore_udf.signals.facts.finals import figure_asked_for, marked_answer
from bertscore_udf.signals.facts.numbers import WEAK, Number, find_numbers
from bertscore_udf.signals.facts.spellings import standard_spelling, with_digits

_CLOSE_RELATIVE_ERROR = 0.01
_SCALE_ASKED_FOR = re.compile(r"\bin (?:\S{1,4} )?(thousand|million|billion)s\b", re.I)
_BOUND = re.compile(
    r"(?:(?P<lower>at least|no less than|more than|over|above|mindestens|au moins|>=?|≥)"
    r"|at most|no more than|less than|fewer than|under|below|up to|höchstens|au plus|<=?|≤) ?\Z"
)
_BEFORE_A_FIGURE = re.compile(r"(?:about|around|approximately|roughly|in|at|~|≈|us|minus|-)? ?")
_NEXT_WORDS = re.compile(r"(?!(?:st|nd|rd|th)\b)[ -]?([^\W\d_][\w/^°-]{0,15}(?: [^\W\d_]{1,15})?)")
_AFTER_A_FIGURE = re.compile(rf"(?:st|nd|rd|th|°|{_NEXT_WORDS.pattern})?")
# In these two, \0 stands for the figure. A fall of 5 may be given as 5 or as -5.
_FALL = re.compile(
    r"(?:(?:fell|down|decreased?|declined?|drop(?:ped)?|loss|shrank)(?: by| of)?) \0"
    r"|\0 (?:decrease|decline|drop|loss)|^\(\0\)$"
)
_IN_A_FORMULA = re.compile(r"(?:√|sqrt|\^)[({]?\0|\0[)}]? ?(?:π|√|\\?pi\b|\\?sqrt|\^|!\S)")
_IN_A_NAME = re.compile(r"(?<![a-z])(?!usd|eur|gbp|inr|rs|x\Z)[a-z]+-?\Z|\b(?:step|fy|page) \Z")
# After these words, four digits are a year and not an amount.
_BEFORE_A_YEAR = re.compile(r"(?:\b(?:in|as of|since|year|until|im jahre?|en|seit)|\() ?\Z")
_ADJECTIVE = re.compile(r"-[a-z]|(?<=0)s\b|th century")  # a 10-K form, the 1990s
_MAY_SHOW_WORKING = re.compile("[=:#{]")
_RANGE = re.compile(r" ?(?:-|–|to|bis|through|until) ?")


class Figure(NamedTuple):
    """A number with what is needed to compare it. Equal spellings give equal figures."""

    values: tuple[float | str, ...]  # 1.500 has two outside English
    unit: tuple[str, float] | None
    unscaled: float | str | None  # the 5 of "5 million"
    decimals: int  # as written
    bound: str | None  # "lower" in "at least 18"
    is_year: bool
    is_exact: bool = True  # False for the end of a range, or a part of a formula
    next_words: tuple[str, ...] = ()  # they may be a unit that is not known: "business days"


def result_of_worked_sum(row: Row) -> str | None:
    """The last figure of a reference that shows its working."""
    if not _MAY_SHOW_WORKING.search(row.reference):
        return None
    last_line = row.reference.rpartition("\n")[2]
    if "=" in row.reference and re.fullmatch(r"-?[\d.,]+", last_line):
        return last_line
    marked = marked_answer(row.reference[-100:])
    if marked and row.reference.rstrip(".$}").endswith(marked.rstrip(".$}")):
        return marked
    is_equation = re.search("[a-z]", row.reference) and not re.search("[a-z]{3}", row.reference)
    if "=" not in row.reference or is_equation:
        return None
    number = figure_asked_for(row.reference, row.language == "en")
    return number.text if number else None


def compare_figures(row: Row) -> Comparison | None:
    wanted = _reference_figure(row.reference, row.language)
    if wanted is None or (wanted.decimals and "version" in row.question.lower()):
        return None
    text, numbers = read_numbers(without_echo(row.answer, row.question), row.language)
    if not numbers:
        return UNDECIDED
    asked = {number.values for number in read_numbers(row.question, row.language)[1]}
    dates = take_dates(text, english=True)[0]
    in_dates = {position for date in dates for position in range(*date.span)}
    is_bare = len(numbers) == 1 and len(text.split()) <= 3
    mentions = []
    for index, number in enumerate(numbers):
        start, end = number.span
        figure = _figure(text, numbers, index)
        figure = figure._replace(next_words=figure.next_words[: len(wanted.next_words)])
        is_time = start in in_dates or (
            figure.is_year and _BEFORE_A_YEAR.search(text[max(0, start - 12) : start]) is not None
        )
        is_background = (
            number.values in asked
            or number.certainty <= WEAK
            or (is_time and not (wanted.is_year and figure.is_year))
            or (_ADJECTIVE.match(text, end) is not None and figure.values != wanted.values)
            or _IN_A_NAME.search(text[max(0, start - 8) : start]) is not None
        )
        start -= number.text.startswith("-") and text[start - 1] in "-–"
        mentions.append(Mention(start, end, figure, is_background and not is_bare))
    if any(_is_alike(mention.value, wanted) and not mention.is_background for mention in mentions):
        mentions = [
            mention if _is_alike(mention.value, wanted) else mention._replace(is_background=True)
            for mention in mentions
        ]
    scale = _SCALE_ASKED_FOR.search(row.question)
    size = english.SCALES[scale[1].lower()] if scale else 1
    return compare_stated(
        text, mentions, lambda given: _compare(given, wanted, size, row.tolerance), row.reference
    )


@text_cache(max_characters=50_000)  # a question, or an answer with several references, repeats
def read_numbers(text: str, language: str) -> tuple[str, list[Number]]:
    """The text in its standard spelling, and the numbers in that."""
    text = standard_spelling(without_asides(with_digits(plain_figures(text), language)))
    numbers = find_numbers(text, language == "en")
    return text, [number for number in numbers if number.certainty >= WEAK]


@lru_cache(maxsize=4096)
def _reference_figure(reference: str, language: str) -> Figure | None:
    text, numbers = read_numbers(reference.rstrip("."), language)
    if len(numbers) != 1 or re.fullmatch(r"0\d+|\d+0'?s|\d+(?: [A-Z][a-z]{2,})+", reference):
        return None  # a code, a decade, or a name such as "50 Cent"
    start, end = numbers[0].span
    before, after = _BOUND.sub("", text[:start]), text[end:]
    if not (_BEFORE_A_FIGURE.fullmatch(before) and _AFTER_A_FIGURE.fullmatch(after)):
        return None
    is_name = after and numbers[0].text[0].isalpha() and reference.istitle()  # "One Direction"
    return None if is_name else _figure(text, numbers, 0)


def _figure(text: str, numbers: list[Number], index: int) -> Figure:
    number = numbers[index]
    start, end = number.span
    before, after = text[max(0, start - 16) : start], text[end : end + 40]
    gaps = [
        text[numbers[left].span[1] : numbers[left + 1].span[0]]
        for left in (index - 1, index)
        if 0 <= left < len(numbers) - 1
    ]
    is_exact = not any(map(_RANGE.fullmatch, gaps)) and not _IN_A_FORMULA.search(
        f"{before}\0{after}"
    )
    is_year = re.fullmatch(r"(?:1\d|20)\d\d", number.text) is not None
    is_period = is_year and " and " in gaps  # "between 1994 and 1998" is no guess
    bound = _BOUND.search(before)
    decimals = re.search(r"[.,](\d{1,2}|\d{4,})(?![\d,.]*\d)|\.(\d{3})", number.text[:40])
    next_words = _NEXT_WORDS.match(after)
    is_fall = _FALL.search(f"{before}\0{after}") is not None
    negatives = [-value for value in number.values if is_fall and isinstance(value, float)]
    return Figure(
        (*number.values, *negatives),
        number.unit,
        number.unscaled,
        len(decimals[1] or decimals[2]) if decimals else 0,
        None if bound is None else "lower" if bound["lower"] else "upper",
        is_year,
        is_exact and not is_period,
        tuple(re.sub(r"(?<=\w\w)s\b", "", next_words[1]).split()) if next_words else (),
    )


def _is_alike(given: Figure, wanted: Figure) -> bool:
    """Whether it could answer the same question: a year for a year, a length for a length."""
    if wanted.unit:
        return given.unit is not None and given.unit[0] == wanted.unit[0]
    return given.is_year == wanted.is_year or given.values == wanted.values


def _compare(given: Figure, wanted: Figure, scale_asked: int, tolerance: float | None) -> Result:
    if given.bound and wanted.bound and given.bound != wanted.bound:
        return "different"
    if given.unit and wanted.unit and given.unit[0] != wanted.unit[0]:
        # It is a slip if the number is the same. Otherwise it may be a conversion.
        return "different" if given.values == wanted.values else "undecided"
    results = {
        _compare_amounts(amount, target, given, wanted, tolerance)
        for amount in _in_units_of(wanted, given, scale_asked)
        for target in wanted.values
    }
    result: Result = (
        "equal" if "equal" in results else "close" if "close" in results else "different"
    )
    if result == "different" and scale_asked == 1 and given.unscaled in wanted.values:
        return "undecided"  # the reference may come from a table in millions
    is_other_unit = given.next_words != wanted.next_words and (given.next_words or given.unit)
    if is_other_unit or not given.is_exact or given.bound != wanted.bound:
        return "undecided"
    return result


def _in_units_of(wanted: Figure, given: Figure, scale_asked: int) -> list[float | str]:
    """The amounts that the given figure may stand for."""
    if given.unit and given.unit[0] == "clock":
        return list(given.values)
    factors = [given.unit[1] / wanted.unit[1] if given.unit and wanted.unit else 1.0]
    kinds = [figure.unit[0] if figure.unit else None for figure in (given, wanted)]
    if kinds == ["percent", None]:
        factors.append(0.01)
    elif kinds == [None, "percent"]:
        factors.append(100)
    elif kinds == ["dollar", None] and given.unit:
        factors.append(given.unit[1])  # 68 cents are 0.68
    if wanted.unscaled is None:
        factors.append(factors[0] / scale_asked)
    elif given.unscaled is None:
        factors.append(factors[0] * scale_asked)
    return [
        value if isinstance(value, str) else value * factor
        for value in given.values
        for factor in factors
    ]


def _compare_amounts(
    amount: float | str, target: float | str, given: Figure, wanted: Figure, tolerance: float | None
) -> Result:
    if isinstance(amount, str) or isinstance(target, str):
        return "equal" if amount == target else "different"
    if isclose(amount, target, rel_tol=1e-15 if amount % 1 == target % 1 == 0 else 1e-12):
        return "equal"
    kind = wanted.unit[0] if wanted.unit else None
    is_whole = amount % 1 == 0 and not (wanted.decimals or wanted.unscaled or given.unscaled)
    is_count = is_whole and target % 1 == 0 and kind in (None, "time") and not wanted.next_words
    if is_count or kind in ("clock", "bc", "ad"):
        return "different"
    scale = target / wanted.unscaled if isinstance(wanted.unscaled, float) and target else 1
    return compare_measurements(amount / scale, target / scale, wanted.decimals, tolerance)


def compare_measurements(
    amount: float, target: float, decimals: int, tolerance: float | None
) -> Result:
    """For two unequal numbers. `decimals` is how many the reference shows."""
    error = abs(amount - target)
    if tolerance is not None:
        return "equal" if error <= tolerance * abs(target) * (1 + 1e-9) else "different"
    is_near = error <= _CLOSE_RELATIVE_ERROR * abs(target)
    rounds_to_target = decimals > 0 and error <= 0.5 * 10**-decimals * (1 + 1e-9)
    if is_near and rounds_to_target:  # the same value with more digits: 79.8% for 0.8
        return "equal"
    shown = len(f"{amount:.6f}".rstrip("0").partition(".")[2])
    is_rounded_target = shown > 0 and error <= 0.5 * 10**-shown * (1 + 1e-9)
    return "close" if is_near or rounds_to_target or is_rounded_target else "different"
