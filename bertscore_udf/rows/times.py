"""A row's time, and whether it falls on the run's day."""

import datetime
import re
import warnings
from functools import reduce
from operator import or_
from typing import NamedTuple
from zoneinfo import ZoneInfo

import pandas as pd
from dateutil import parser
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DataType, IntegralType, TimestampType

from bertscore_udf.errors import InputError
from bertscore_udf.spark.inputs.where import checking_where

_NUMBER = r"^\s*\d+(\.\d*)?([eE]\+?\d{1,2})?\s*$"
_ISO = (
    r"^\s*(\d{4}[-/]\d\d[-/]\d\d)(?:[Tt ](\d\d?:\d\d)(:\d\d(?:[.,]\d+)?)?"
    r" ?([Zz]|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?\s*$"
)
_NUMBERS = r"^\s*(\d\d?)([/.-])(\d\d?)[/.-]\d\d"
_WRITTEN = (  # a whole date: in figures, or with the month's name
    rf"{_NUMBERS}|^\s*\d{{4}}[/.-]\d\d?[/.-]\d"
    r"|\d\d?[ /-][A-Za-z]{3,9}[ ,/-]+\d{4}|[A-Za-z]{3}\.? +\d\d?\D.*\d{4}"
)
_STRAY = 0.1  # of the rows; so few times that could be either are malformed, and stop no night
# A number's size tells its unit: from 1973 to 5138 it lies in this range, times one of the units.
_FEWEST_SECONDS, _MOST_SECONDS = 10**8, 10**11
_PER_SECOND = (1, 10**3, 10**6, 10**9)


class Day(NamedTuple):
    date: datetime.date
    zone: str

    @property
    def seconds(self) -> tuple[int, int]:
        """Its start, and the next day's."""
        dates = self.date, self.date + datetime.timedelta(days=1)
        start, end = (
            datetime.datetime.combine(d, datetime.time(), ZoneInfo(self.zone)) for d in dates
        )
        return int(start.timestamp()), int(end.timestamp())

    @property
    def folders(self) -> list[datetime.date]:
        """Its date, and the other one that some of its rows have in UTC."""
        start, end = self.seconds
        in_utc = (Day(self.date, "UTC").date_of(each) for each in (start, end - 1))
        return list(dict.fromkeys([self.date, *in_utc]))

    def date_of(self, seconds: int) -> datetime.date:
        return datetime.datetime.fromtimestamp(seconds, ZoneInfo(self.zone)).date()

    def may_hold(self, time: Column) -> Column:
        """A time that could not be read may be of any day."""
        start, end = (F.timestamp_seconds(F.lit(each)) for each in self.seconds)
        return time.isNull() | ((time >= start) & (time < end))

    def may_hold_stored(self, column: Column, kind: DataType) -> Column:
        """The same test in plain comparisons, which Parquet and Delta can skip files by."""
        if isinstance(kind, TimestampType):
            return self.may_hold(column)
        if not isinstance(kind, IntegralType):
            return F.lit(True)
        start, end = self.seconds
        units = (
            (column >= start * unit) & (column < end * unit)
            for unit in _PER_SECOND
            if end * unit < 2**63
        )
        return reduce(or_, units, column.isNull() | (column < _FEWEST_SECONDS))


def parse_time(text: Column, zone: str) -> Column:
    """ISO text, or a Unix time in any unit; else null. Text without an offset is in `zone`."""

    def part(group: int, default: str) -> Column:
        found = F.upper(F.regexp_extract(text, _ISO, group))
        return F.when(found != "", found).otherwise(default)

    number = text.cast("double")
    in_units = (
        F.when(
            number.between(_FEWEST_SECONDS * float(unit), _MOST_SECONDS * float(unit) - unit),
            F.floor(number * (1e6 / unit)),
        )
        for unit in _PER_SECOND
    )
    seconds = F.translate(part(3, ":00"), ",", ".")
    spelled = F.concat(
        F.translate(part(1, "none"), "/", "-"),
        F.lit(" "),
        part(2, "00:00"),
        seconds,
        F.lit(" "),
        part(4, zone),
    )
    return F.when(text.rlike(_NUMBER), F.timestamp_micros(F.coalesce(*in_units))).otherwise(
        F.try_to_timestamp(spelled)
    )


def as_iso(times: DataFrame, zone: str, time_format: str | None) -> Column:
    """The column `time`, with dates that are written in another way turned into ISO 8601."""
    text = F.col("time")
    is_other = parse_time(text, zone).isNull() & text.rlike(_WRITTEN)
    form = time_format or _order_of_day_and_month(times.where(text.isNotNull()), is_other)
    if form is None:
        return text

    def convert(texts: pd.Series) -> pd.Series:
        return pd.Series([each and written_time(each, form) for each in texts], dtype=object)

    other = text if "%" in form else F.when(is_other, text)
    return F.coalesce(F.pandas_udf(convert, "string")(other), text)  # type: ignore[call-overload]


def written_time(text: str, form: str) -> str | None:
    """`form` is for strptime, or has only the order of d and m, or is empty if that is unknown."""
    numbers, is_day_first = re.match(_NUMBERS, text), form.lower().lstrip("e, ").startswith("d")
    try:
        if "%" in form:
            return datetime.datetime.strptime(text.strip(), form).isoformat()
        with warnings.catch_warnings():
            warnings.simplefilter("error")  # of a zone's short name, which may mean several
            time = parser.parse(
                re.sub(r"(?<=\d{4}):(?=\d\d:)", " ", text), dayfirst=bool(numbers) and is_day_first
            )
    except (ValueError, OverflowError, Warning):
        return None
    is_as_told = not numbers or (form and time.day == int(numbers[1 if is_day_first else 3]))
    return time.isoformat() if is_as_told else None


def _order_of_day_and_month(times: DataFrame, is_other: Column) -> str | None:
    """None if no time needs it."""
    first, mark, second = (F.regexp_extract("time", _NUMBERS, group) for group in (1, 2, 3))
    is_numeric = is_other & (mark != "")
    with checking_where():
        found = times.agg(
            F.count("*").alias("rows"),
            F.count_if(is_other).alias("others"),
            F.count_if(is_numeric & (first != second)).alias("unclear"),
            F.count_if(F.when(is_numeric, (first.cast("int") > 12) | (mark == "."))).alias("dm"),
            F.count_if(F.when(is_numeric, second.cast("int") > 12)).alias("md"),
            F.min(F.when(is_numeric & (first != second), F.col("time").substr(1, 40))).alias("one"),
        ).collect()[0]
    if not found["others"]:
        return None
    if bool(found["dm"]) != bool(found["md"]) or not found["unclear"]:
        return "dm" if found["dm"] else "md"
    if found["unclear"] <= _STRAY * found["rows"]:
        return ""
    raise InputError(
        f'In times such as "{found["one"]}", the day and the month could be either. Pass '
        '--time-format mdy or dmy, or a pattern such as "%m/%d/%Y %H:%M".'
    )
