"""Reads the input into pairs and checks them. Writes nothing."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession

from bertscore_udf.config import Config
from bertscore_udf.errors import InputError, warn
from bertscore_udf.metric.texts import MALFORMED
from bertscore_udf.spark import survey
from bertscore_udf.spark.columns import Columns
from bertscore_udf.spark.pairs import make_pairs, wanted_columns, with_derived_ids
from bertscore_udf.spark.session import get_session
from bertscore_udf.storage import locations
from bertscore_udf.storage.delta import kept
from bertscore_udf.storage.formats.records import Request
from bertscore_udf.storage.inputs import open_input

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Intake:
    pairs: DataFrame
    survey: survey.Survey
    columns: list[str]
    malformed: dict[str, int]
    seconds: float


def session_for(config: Config, spark: SparkSession | None) -> SparkSession:
    name = config.need("input")
    if spark is None:
        locations.require_relative_path_exists(name)
    needs_catalog = locations.input_is_table(name) or locations.output_is_schema(
        config.output or ""
    )
    return get_session(spark, catalog=needs_catalog)


@contextmanager
def read_input(
    spark: SparkSession, config: Config, need_candidate: bool = True
) -> Iterator[Intake]:
    """The input is read once, so what is stored is what was checked."""
    start, name = time.perf_counter(), config.need("input")
    request = Request(*wanted_columns(config), config.encoding, config.delimiter, config.sheet)
    source = open_input(spark, name, request, config.where, raw_column=config.candidate_column)
    columns = Columns(source.frame, name, source.columns)
    with kept(make_pairs(source.frame, columns, config, need_candidate)) as pairs:
        found = survey.survey(pairs)
        if not found.rows:
            way_out = "that meet --where. Loosen it" if config.where else "to score. Check --input"
            raise InputError(f"{name} has no rows {way_out}.")
        malformed: dict[str, int] = {}
        if count := found.statuses.get(MALFORMED):
            malformed, examples = survey.malformed_lines(pairs)
            if count == found.rows:
                raise InputError(f"No row of {name} could be read. The first: {examples[0]}.")
            warn(f"Malformed lines, counted as unscored rows: {count:,}. {'; '.join(examples)}.")
        if found.rows_without_id < found.rows:
            survey.require_unique_ids(pairs, config.id_column)
        if found.rows > survey.MAX_SLICE_VALUES:
            survey.require_few_slices(pairs, config.dimensions)
        seconds = time.perf_counter() - start
        log.info("read: %s rows in %.1f s", f"{found.rows:,}", seconds)
        with_ids = with_derived_ids(pairs) if found.rows_without_id else pairs
        yield Intake(with_ids, found, source.columns, malformed, seconds)
