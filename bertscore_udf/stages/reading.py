"""Reads the input into pairs and checks them. Writes nothing."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession

from bertscore_udf import locations
from bertscore_udf.config import InputSettings
from bertscore_udf.errors import InputError, warn
from bertscore_udf.inputs import profile
from bertscore_udf.inputs.columns import Columns
from bertscore_udf.inputs.formats.records import Request
from bertscore_udf.inputs.pairs import make_pairs, wanted_columns, with_derived_ids
from bertscore_udf.inputs.sources import open_input
from bertscore_udf.metric.statuses import MALFORMED
from bertscore_udf.spark.caching import cached
from bertscore_udf.spark.session import get_session

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CheckedInput:
    pairs: DataFrame
    profile: profile.InputProfile
    columns: list[str]
    malformed: dict[str, int]
    seconds: float


def session_for(settings: InputSettings, output: str, spark: SparkSession | None) -> SparkSession:
    name = settings.need("input")
    if spark is None:
        locations.require_relative_path_exists(name)
    needs_catalog = locations.input_is_table(name) or locations.output_is_schema(output)
    return get_session(spark, catalog=needs_catalog)


@contextmanager
def read_input(
    spark: SparkSession, settings: InputSettings, need_candidate: bool = True
) -> Iterator[CheckedInput]:
    """The input is read once, so what is stored is what was checked."""
    start, name = time.perf_counter(), settings.need("input")
    request = Request(
        *wanted_columns(settings), settings.encoding, settings.delimiter, settings.sheet
    )
    source = open_input(spark, name, request, settings.where, raw_column=settings.candidate_column)
    columns = Columns(source.frame, name, source.columns)
    with cached(make_pairs(source.frame, columns, settings, need_candidate)) as pairs:
        found = profile.profile_pairs(pairs)
        if not found.rows:
            way_out = (
                "that meet --where. Loosen it" if settings.where else "to score. Check --input"
            )
            raise InputError(f"{name} has no rows {way_out}.")
        malformed: dict[str, int] = {}
        if count := found.statuses.get(MALFORMED):
            malformed, examples = profile.malformed_lines(pairs)
            if count == found.rows:
                raise InputError(f"No row of {name} could be read. The first: {examples[0]}.")
            warn(f"Malformed lines, counted as unscored rows: {count:,}. {'; '.join(examples)}.")
        if found.rows_without_id < found.rows:
            profile.require_unique_ids(pairs, settings.id_column)
        if found.rows > profile.MAX_SLICE_VALUES:
            profile.require_few_slices(pairs, settings.dimensions)
        seconds = time.perf_counter() - start
        log.info("read: %s rows in %.1f s", f"{found.rows:,}", seconds)
        with_ids = with_derived_ids(pairs) if found.rows_without_id else pairs
        yield CheckedInput(with_ids, found, source.columns, malformed, seconds)
