"""Joins the logs to the table of trusted answers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import pandas as pd
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from bertscore_udf.config import InputSettings
from bertscore_udf.errors import InputError
from bertscore_udf.rows import wanted
from bertscore_udf.rows.logs.keys import loose_key
from bertscore_udf.rows.request import PROBLEM
from bertscore_udf.rows.source import Source
from bertscore_udf.spark.caching import cached
from bertscore_udf.spark.inputs.sources import open_input

MATCHED = "matched"
_MOST_TO_BROADCAST = 50_000_000  # characters


class Golden(NamedTuple):
    frame: DataFrame
    found: set[str]
    keys: int
    has_sentences: bool  # for keys
    characters: int
    fingerprint: str
    warnings: list[str]


@contextmanager
def open_golden(
    spark: SparkSession, settings: InputSettings, in_logs: Sequence[str]
) -> Iterator[Golden]:
    """Refuses a table with a broken line."""
    request = wanted.golden_request(settings, in_logs)
    with open_input(spark, settings.reference_table, request) as source:
        if not source.columns:
            raise InputError(f"The reference table {source.name} has no rows that can be read.")
        if not {"key", "short_key"} & {*source.found}:
            raise source.missing(request.columns["key"])
        key = tidy_key(F.col("key" if "key" in source.found else "short_key"))
        with cached(with_references(source, settings).withColumn("key", key)) as frame:
            problem, keys, without_key, sentences, size, total = frame.agg(
                F.min(PROBLEM),
                F.count_distinct("key"),
                F.count("*") - F.count("key"),
                F.count_if(F.col("key").rlike(r"[\s?]|[^\x00-\x7f]")),
                F.sum(F.length(F.concat_ws("", "key", "references"))),
                F.sum(F.xxhash64("key", "references").cast("decimal(20,0)")),
            ).collect()[0]
            if problem:
                raise InputError(
                    f"The reference table has a line that cannot be read: {problem}. Mend it."
                )
            if not keys:
                raise InputError(f"The reference table {source.name} has no row with a key.")
            unused = f"{without_key:,} rows of the reference table have no key, and are not used."
            warnings = [*source.warnings, unused] if without_key else [*source.warnings]
            yield Golden(frame, {*source.found}, keys, sentences > 0, size, str(total), warnings)


def with_references(source: Source, settings: InputSettings) -> DataFrame:
    if not {"references", "plural"} & {*source.found} and source.columns:
        raise source.missing(wanted.reference_columns(settings)["references"])
    is_plural = "references" not in source.found and "plural" in source.frame.columns
    cells = F.coalesce("plural" if is_plural else "references", F.array().cast("array<string>"))
    return source.frame.withColumn("references", cells)


def tidy_key(key: Column) -> Column:
    """A whole number may have been stored as a float or a decimal: 7.0, 7.00 or 1.0E7."""
    bare = F.trim(key)
    is_scientific = bare.rlike(wanted.SCIENTIFIC)
    plain = F.when(is_scientific, bare.cast("decimal(38,17)").cast("string")).otherwise(bare)
    return F.when(bare != "", F.regexp_replace(plain, r"^(-?\d+)\.0+$", "$1"))


def join_golden(logs: DataFrame, golden: Golden, others: Sequence[str]) -> DataFrame:
    """By the exact key; else by the one golden sentence that is the same but for its typing."""
    # Sorted, as a table's rows have no order.
    references = F.flatten(F.sort_array(F.collect_list("references"))).alias("references")
    rest = F.lit(True).alias(MATCHED), *(F.min(name).alias(name) for name in others)
    by_key = golden.frame.groupBy("key").agg(references, *rest)

    def to_every_task(frame: DataFrame) -> DataFrame:
        """Or a busy question's rows would all meet in one."""
        return F.broadcast(frame) if golden.characters <= _MOST_TO_BROADCAST else frame

    rows = logs.drop(*others).withColumn("key", tidy_key(F.col("key")))
    if golden.has_sentences:

        def loosely(keys: pd.Series) -> pd.Series:
            return pd.Series([loose_key(each) for each in keys], dtype=object)

        loose = F.pandas_udf(loosely, "string")("key").alias("_loose")  # type: ignore[call-overload]
        # An exact key that shares its loose form with another is left to the join below.
        forms = by_key.select("key", loose).groupBy("_loose")
        sole = forms.agg(F.when(F.count("*") == 1, F.min("key")).alias("_key"))
        rows = rows.select("*", loose).join(to_every_task(sole), "_loose", "left")
        rows = rows.withColumn("key", F.coalesce("_key", "key")).drop("_loose", "_key")
    joined = rows.join(to_every_task(by_key), "key", "left")
    return joined.withColumn("references", F.coalesce("references", F.array()))


def no_match(logs: DataFrame, golden: DataFrame, columns: tuple[str, str]) -> InputError:
    def sample(frame: DataFrame) -> str:
        keys = frame.select(F.col("key").substr(1, 60)).dropna().distinct().head(5)
        return ", ".join(f'"{row[0]}"' for row in keys) or "no value"

    return InputError(
        f'No row has a golden answer. In the input "{columns[0]}" holds {sample(logs)}; in the '
        f'reference table "{columns[1]}" holds {sample(golden)}. Check --reference-key.'
    )
