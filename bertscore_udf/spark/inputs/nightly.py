"""Opens the input of one night: {date} stands for each date whose folder holds some of its rows."""

import datetime
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from bertscore_udf.config import InputSettings, with_date
from bertscore_udf.errors import NoInput
from bertscore_udf.rows.conditions import conjuncts
from bertscore_udf.rows.request import Request
from bertscore_udf.rows.source import Source
from bertscore_udf.rows.times import Day
from bertscore_udf.spark.inputs.sources import open_input, run_query, together


@contextmanager
def open_day(
    spark: SparkSession, settings: InputSettings, request: Request, date: datetime.date
) -> Iterator[Source]:
    # Folders are often by UTC. Rows of other days are dropped later, by the time column.
    day = Day.of(date, settings)
    dates = day.folders if day else [date]

    def dated(text: str) -> list[str]:
        return list(dict.fromkeys(with_date(text, folder_date) for folder_date in dates))

    if "{date}" in (where := request.where or ""):
        parts = (" OR ".join(f"({form}\n)" for form in dated(part)) for part in conjuncts(where))
        request = replace(request, where=" AND ".join(f"({part})" for part in parts))
    given = [settings.input]
    if settings.query:
        first, *other = dated(settings.query)
        given = [run_query(spark, first)]
        given = [_once_each(given[0], run_query(spark, other[0]))] if other else given
    elif isinstance(settings.input, str):
        given = [*dated(settings.input)]
    with ExitStack() as stack:
        source = stack.enter_context(open_input(spark, given[0], request, day))
        for name in given[1:]:
            try:
                other_day = stack.enter_context(open_input(spark, name, request, day))
                source = together({source.name: source, name: other_day}, request)
            except NoInput:
                lacking = f"{name} has no rows. By UTC, a part of this day belongs there."
                source = replace(source, warnings=[*source.warnings, lacking])
        yield source


def _once_each(one: DataFrame, other: DataFrame) -> DataFrame:
    """Both frames' rows. Those that both queries gave are taken from the first."""
    content = F.sha2(F.to_json(F.struct("*")), 256).alias("_content")
    further = other.select("*", content).join(one.select(content), "_content", "left_anti")
    return one.unionByName(further.drop("_content"))
