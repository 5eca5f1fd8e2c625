"""Dates in a text, however they are spelled."""

import re
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from bertscore_udf.signals.facts.english import MONTHS, ORDINALS, WEEKDAYS

Reading = tuple[int | None, int | None, int | None]  # year, month, day

_RELATIVE = ("tomorrow", "yesterday", "today")
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTHS) + "|sept"
_DAY_WORD = "(?:twenty[- ]|thirty[- ])?(?:" + "|".join(ORDINALS) + ")"
_DAY = rf"(?:[0-3]?\d(?:st|nd|rd|th)?|{_DAY_WORD})"
_NUMERIC = (
    r"(?<![\d./-])(?:(?P<y1>\d{4})(?:[-/.]|[年년] ?)(?P<m1>\d\d?)"
    r"(?:[-/.]|[月월] ?)(?P<d1>\d\d?)[日일]?"
    r"|(?P<a>\d\d?)(?P<sep>[-/.])(?P<b>\d\d?)(?P=sep)(?P<y2>\d{4}|(?<=/)\d\d))(?![\d/]|[.-]\d)"
)
_NAMED = (
    rf"\b(?:(?P<before>{_DAY})\.?[ -](?:of )?)?(?P<month>{_MONTH})\b"
    rf"(?:\.? (?:the )?(?P<after>{_DAY})\b(?![.:]\d|,\d{{1,3}}\b))?"
    r"(?:\.?(?: ?,)?[ -](?:of )?(?P<y3>[12]\d{3})\b)?"
    rf"|\b(?P<weekday>{'|'.join(WEEKDAYS + _RELATIVE)})s?\b"
    r"|\b(?-i:(?P<short>Mon|Tues?|Wed|Thu(?:rs)?|Fri|Sat|Sun))\b"
)
_ANY_LANGUAGE = re.compile(_NUMERIC)
# This lookahead tests three letters, which saves trying every name at every position.
_FIRST_WORDS = (*MONTHS, *WEEKDAYS, *_RELATIVE, *ORDINALS, "twenty", "thirty")
_FIRST_LETTERS = "".join(f"[{''.join(word[index] for word in _FIRST_WORDS)}]" for index in range(3))
_ENGLISH = re.compile(
    rf"(?=\d|\b{_FIRST_LETTERS})(?:{_NUMERIC}|{_NAMED})", re.IGNORECASE | re.ASCII
)
_SEPARATED_DIGITS = re.compile(r"[-/.年](?<=\d.)\d\d?[-/.月]\d")
_NAMES = frozenset(
    [*(name[:end] for name in (*MONTHS, *WEEKDAYS) for end in (3, None)), "sept", "tues", "thurs"]
    + [name + ending for name in (*WEEKDAYS, *_RELATIVE) for ending in ("", "s")]
)
_ALSO_WORDS = {"may", "march", "august"}
_BEFORE_A_MONTH = re.compile(
    r"\b(?:in|of|by|to|from|until|since|for|and|last|next|early|late) $", re.I
)


class Date(NamedTuple):
    text: str
    readings: tuple[Reading, ...]  # 04/09/2031 has two
    weekday: str | None = None
    is_doubtful: bool = False  # it may not be a date, so its absence from a text is no fault
    span: tuple[int, int] = (0, 0)


def may_hold_date(text: str, words: frozenset[str]) -> bool:
    return not words.isdisjoint(_NAMES) or _SEPARATED_DIGITS.search(text) is not None


def take_dates(text: str, english: bool) -> tuple[list[Date], str]:
    """The dates, and the text without them."""
    dates: list[Date] = []

    def take(match: re.Match[str]) -> str:
        date = _date(match)
        if date is None:
            return match[0]
        dates.append(date._replace(span=match.span()))
        return " ; "

    return dates, (_ENGLISH if english else _ANY_LANGUAGE).sub(take, text)


def unmatched_dates(ours: list[Date], theirs: list[Date]) -> list[Date]:
    """Ours that agree with none of theirs. "3 March" agrees with "3 March 2031"."""
    weekdays = {date.weekday for date in theirs}
    stated = {reading for date in theirs for reading in date.readings}
    implied = {part for reading in stated for part in _coarser(reading)}
    return [
        date
        for date in ours
        if not (date.weekday and date.weekday in weekdays)
        and not any(
            reading in implied or not stated.isdisjoint(_coarser(reading))
            for reading in date.readings
        )
    ]


def _coarser(reading: Reading) -> Iterator[Reading]:
    year, month, day = reading
    return product({year, None}, [month], {day, None})


def _date(match: re.Match[str]) -> Date | None:
    parts = match.groupdict()
    name = parts.get("weekday") or parts.get("short")
    if name:
        return Date(match[0], (), name.lower()[:3], is_doubtful=name.lower() not in WEEKDAYS)
    readings: list[Reading]
    if parts["y1"]:
        readings = [(int(parts["y1"]), int(parts["m1"]), int(parts["d1"]))]
    elif parts["y2"]:
        year, written = int(parts["y2"]), (int(parts["a"]), int(parts["b"]))
        years = [year] if year > 99 else [2000 + year, 1900 + year]
        orders = written, written[::-1]
        readings = [(full_year, month, day) for full_year in years for month, day in orders]
    else:
        name, day = parts["month"], parts["before"] or parts["after"]
        if not _is_month(name, bool(day), bool(parts["y3"]), match):
            return None
        month = [full_name[:3] for full_name in MONTHS].index(name[:3].lower()) + 1
        readings = [(int(parts["y3"]) if parts["y3"] else None, month, _day(day) if day else None)]
    valid = tuple(filter(_is_valid, readings))
    return Date(match[0], valid) if valid else None


def _is_valid(reading: Reading) -> bool:
    _, month, day = reading
    return 1 <= (month or 0) <= 12 and (day is None or 1 <= day <= 31)


def _is_month(name: str, has_day: bool, has_year: bool, match: re.Match[str]) -> bool:
    if has_year or name.lower() in set(MONTHS) - _ALSO_WORDS:
        return True
    if has_day:
        return name.istitle() or name.lower() not in _ALSO_WORDS
    lead = match.string[max(0, match.start() - 8) : match.start()]
    return name.istitle() and _BEFORE_A_MONTH.search(lead) is not None


def _day(text: str) -> int:
    if text[0].isdigit():
        return int(text.lower().rstrip("stndrh"))
    *tens, unit = re.split("[- ]", text.lower())
    return ORDINALS[unit] + sum(20 if word == "twenty" else 30 for word in tens)
