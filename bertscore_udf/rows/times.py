"""A row's time, and whether it falls on the run's day. Times are microseconds since 1970."""

import datetime
import re
import warnings
from collections import Counter
from contextlib import suppress
from math import floor
from typing import NamedTuple
from zoneinfo import ZoneInfo

from dateutil import parser

from bertscore_udf.config import InputSettings
from bertscore_udf.engine.batches import Batch
from bertscore_udf.engine.dataset import Dataset
from bertscore_udf.errors import InputError

# A number's size tells its unit: from 1973 to 5138 it lies in this range, times one of the units.
MIN_SECONDS, _MAX_SECONDS = 10**8, 10**11
UNITS_PER_SECOND = (1, 10**3, 10**6, 10**9)

_NUMBER = re.compile(r"\s*\d+(\.\d*)?([eE]\+?\d{1,2})?\s*", re.ASCII)
_ISO = re.compile(
    r"\s*(\d{4})[-/](\d\d)[-/](\d\d)(?:[Tt ](\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?"
    r" ?([Zz]|UTC|GMT|([+-])(\d\d)(?::?(\d\d))?)?)?\s*",
    re.ASCII,
)
_DAY_AND_MONTH = re.compile(r"^\s*(\d\d?)([/.-])(\d\d?)[/.-]\d\d", re.ASCII)
_WHOLE_DATE = re.compile(  # in figures, or with the month's name
    rf"{_DAY_AND_MONTH.pattern}|^\s*\d{{4}}[/.-]\d\d?[/.-]\d"
    r"|\d\d?[ /-][A-Za-z]{3,9}[ ,/-]+\d{4}|[A-Za-z]{3}\.? +\d\d?\D.*\d{4}",
    re.ASCII,
)
_MAX_CHARACTERS = 200
_MAX_AMBIGUOUS = 0.1  # up to this share of ambiguous times are counted as malformed rows
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.timezone.utc)
_MICROSECOND = datetime.timedelta(microseconds=1)


class Day(NamedTuple):
    date: datetime.date
    zone: str
    has_standard_times: bool  # false with a pattern, under which 2031-05-01 may be January

    @classmethod
    def of(cls, date: datetime.date, settings: InputSettings) -> "Day | None":
        """None without a time column."""
        has_standard_times = "%" not in (settings.time_format or "")
        return cls(date, settings.timezone, has_standard_times) if settings.time_column else None

    @property
    def bounds(self) -> tuple[int, int]:
        """The start of this day and of the next."""
        start = datetime.datetime.combine(self.date, datetime.time(), ZoneInfo(self.zone))
        return _microseconds(start), _microseconds(start + datetime.timedelta(days=1))

    @property
    def folders(self) -> list[datetime.date]:
        """The dates whose folders may hold this day's rows: its own, and any other in UTC."""
        start, end = self.bounds
        return list(dict.fromkeys([self.date, date_of(start, "UTC"), date_of(end - 1, "UTC")]))


def date_of(time: int, zone: str) -> datetime.date:
    return (_EPOCH + time * _MICROSECOND).astimezone(ZoneInfo(zone)).date()


def parse_time(text: str | None, zone: str, time_format: str = "") -> int | None:
    """Text without an offset is in `zone`.

    `time_format` is a pattern for strptime, or gives only the order of d and m, or is empty.
    """
    if text is None or len(text) > _MAX_CHARACTERS:
        return None
    if "%" in time_format:
        with suppress(ValueError, OverflowError):
            return _in_zone(datetime.datetime.strptime(text.strip(), time_format), zone)
        return _standard_time(text, zone)
    time = _standard_time(text, zone)
    if time is None and _WHOLE_DATE.search(text):
        return _written_time(text, zone, time_format)
    return time


def order_of_day_and_month(times: Dataset) -> str:
    """`dm` or `md`, as the column `time` shows it. Empty if a few times leave it open."""
    counts, example = times.summarise(_count_orders, _merge_counts)
    if bool(counts["dm"]) != bool(counts["md"]) or not counts["ambiguous"]:
        return "dm" if counts["dm"] else "md"
    if counts["ambiguous"] <= _MAX_AMBIGUOUS * counts["rows"]:
        return ""
    raise InputError(
        f'In times such as "{example}", the day and the month could be either. Pass '
        '--time-format mdy or dmy, or a pattern such as "%m/%d/%Y %H:%M".'
    )


def _standard_time(text: str, zone: str) -> int | None:
    """ISO 8601, or a Unix time in any unit."""
    if _NUMBER.fullmatch(text):
        number = float(text)
        for unit in UNITS_PER_SECOND:
            if MIN_SECONDS * unit <= number <= (_MAX_SECONDS - 1) * unit:
                return floor(number * (1e6 / unit))
        return None
    parts = _ISO.fullmatch(text)
    if parts is None:
        return None
    *clock, fraction, named_zone, sign, hours, minutes = parts.groups("0")
    year, month, day, hour, minute, second = map(int, clock)
    try:
        time = datetime.datetime(year, month, day, hour, minute, second, int(f"{fraction:0<6}"[:6]))
        if named_zone != "0":
            offset = datetime.timedelta(hours=int(hours), minutes=int(minutes))
            time = time.replace(tzinfo=datetime.timezone(-offset if sign == "-" else offset))
        return _in_zone(time, zone)
    except (ValueError, OverflowError):
        return None


def _written_time(text: str, zone: str, order: str) -> int | None:
    numbers, is_day_first = _DAY_AND_MONTH.match(text), order.lower().lstrip("e, ").startswith("d")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")  # an abbreviation such as CST names several zones
            spaced = re.sub(r"(?<=\d{4}):(?=\d\d:)", " ", text)  # as in Apache's logs
            time = parser.parse(spaced, dayfirst=bool(numbers) and is_day_first)
        # The parser swaps day and month where the order that it was told gives no date.
        is_as_told = not numbers or (order and time.day == int(numbers[1 if is_day_first else 3]))
        return _in_zone(time, zone) if is_as_told else None
    except (ValueError, OverflowError, Warning):
        return None


def _in_zone(time: datetime.datetime, zone: str) -> int:
    return _microseconds(time if time.tzinfo else time.replace(tzinfo=ZoneInfo(zone)))


def _microseconds(time: datetime.datetime) -> int:
    return (time - _EPOCH) // _MICROSECOND


_OrderCounts = tuple[Counter[str], str | None]  # and the smallest ambiguous time


def _count_orders(batch: Batch) -> _OrderCounts:
    times = batch["time"].dropna()
    counts, ambiguous = Counter(rows=len(times)), []
    for numbers in filter(None, map(_DAY_AND_MONTH.match, times)):
        first, mark, second = numbers.groups()
        counts["dm"] += int(first) > 12 or mark == "."
        counts["md"] += int(second) > 12
        if first != second:
            ambiguous.append(numbers.string[:40])
    return counts + Counter(ambiguous=len(ambiguous)), min(ambiguous, default=None)


def _merge_counts(one: _OrderCounts, other: _OrderCounts) -> _OrderCounts:
    return one[0] + other[0], min(filter(None, (one[1], other[1])), default=None)
