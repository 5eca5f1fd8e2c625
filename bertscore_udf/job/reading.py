"""Opens the input through Spark, and reads it into checked pairs. Writes nothing."""

import datetime
import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial

from pyspark.sql import SparkSession

from bertscore_udf import locations
from bertscore_udf.config import InputSettings
from bertscore_udf.job.sampling import sampled
from bertscore_udf.rows.checking import CheckedInput, Earlier, check_logs
from bertscore_udf.rows.reader import read_logs
from bertscore_udf.rows.times import Day
from bertscore_udf.rows.wanted import log_request, read_signals
from bertscore_udf.spark.inputs.nightly import open_day
from bertscore_udf.spark.inputs.sources import open_input
from bertscore_udf.spark.inputs.sql import checking_where, naming_sql_signals
from bertscore_udf.spark.session import get_session

log = logging.getLogger(__name__)


def session_for(settings: InputSettings, output: str, spark: SparkSession | None) -> SparkSession:
    settings.require_a_source()
    inputs = [given for given in (settings.input, settings.reference_table) if given is not None]
    names = [given for given in inputs if isinstance(given, str)]
    sessions = (given.sparkSession for given in inputs if hasattr(type(given), "sparkSession"))
    spark = spark or next(sessions, None)
    for name in (*names, output):
        locations.absolute(name)  # refuses a credential before Spark can log it
    for name in names if spark is None else ():
        locations.require_relative_path_exists(name)
    has_table = bool(settings.query) or any(map(locations.input_is_table, names))
    return get_session(spark, catalog=has_table or locations.output_is_schema(output))


@contextmanager
def read_input(
    spark: SparkSession,
    settings: InputSettings,
    date: datetime.date,
    need_candidate: bool = True,
    earlier: Earlier | None = None,
) -> Iterator[CheckedInput]:
    """The input is read once, so what is stored is what was checked."""
    start, earlier = time.perf_counter(), earlier or Earlier()
    day = Day.of(date, settings)
    open_golden = partial(open_input, spark, settings.reference_table)
    with ExitStack() as stack:
        request = log_request(settings, need_candidate)
        source = stack.enter_context(open_day(spark, settings, request, date))
        with checking_where(), naming_sql_signals(read_signals(settings)):
            logs = stack.enter_context(
                read_logs(source, open_golden, settings, day, earlier.language)
            )
            checked = stack.enter_context(check_logs(logs, settings, day, earlier))
        if settings.sample:
            checked = stack.enter_context(sampled(checked, settings.dimensions, settings.sample))
        seconds = time.perf_counter() - start
        summary = f"{checked.profile.rows:,} rows in {seconds:.1f} s"
        log.info("read: %s", f"{summary}. {' '.join(checked.done)}" if checked.done else summary)
        yield replace(checked, seconds=seconds)
