"""A coarse test for the run's day, in plain comparisons by which Spark can skip files."""

import datetime
from functools import reduce
from operator import or_

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql.types import DataType, IntegralType, TimestampType

from bertscore_udf.rows.times import MIN_SECONDS, UNITS_PER_SECOND, Day

_MAX_DAYS_APART = 2  # between the dates that one moment has in two time zones


def may_be_on(day: Day, times: Column, column_type: DataType) -> Column:
    """False only for a row that is surely of another day. `rows.records` makes the exact test."""
    start, end = (bound // 10**6 for bound in day.bounds)
    if isinstance(column_type, TimestampType):
        first, last = (F.timestamp_seconds(F.lit(bound)) for bound in (start, end))
        return times.isNull() | ((times >= first) & (times < last))
    if isinstance(column_type, IntegralType):
        units = (unit for unit in UNITS_PER_SECOND if end * unit < 2**63)
        ranges = ((times >= start * unit) & (times < end * unit) for unit in units)
        return reduce(or_, ranges, times.isNull() | (times < MIN_SECONDS))
    if not day.has_standard_times:
        return F.lit(True)
    date = F.regexp_extract(times.cast("string"), r"^\d{4}-(0[1-9]|1[0-2])-[0-3]\d(?=[T ]|$)", 0)
    reach = datetime.timedelta(days=_MAX_DAYS_APART)
    return (
        times.isNull() | (date == "") | date.between(str(day.date - reach), str(day.date + reach))
    )
