"""A row's time, and whether it falls on the run's day."""

import datetime
from functools import reduce
from operator import or_
from typing import NamedTuple
from zoneinfo import ZoneInfo

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql.types import DataType, IntegralType, TimestampType

_NUMBER = r"^\s*\d+(\.\d*)?([eE]\+?\d{1,2})?\s*$"
_ISO = (
    r"^\s*(\d{4}[-/]\d\d[-/]\d\d)(?:[Tt ](\d\d?:\d\d)(:\d\d(?:[.,]\d+)?)?"
    r" ?([Zz]|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?\s*$"
)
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
