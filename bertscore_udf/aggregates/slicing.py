"""A scored row once for each slice that it is in."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from bertscore_udf.config import OVERALL
from bertscore_udf.spark.texts import map_of, slice_value
from bertscore_udf.stats.slices import Dimensions


def slice_key(names: Sequence[str]) -> Column:
    """One string, which groups and joins alike whether values are null or hold commas."""
    return F.to_json(F.array(F.lit(",".join(names)), *(F.col("slices")[name] for name in names)))


def whole_run_key() -> Column:
    return F.to_json(F.array(F.lit(OVERALL), F.lit(OVERALL)))


def by_slice(scores: DataFrame, dimensions: Dimensions) -> DataFrame:
    return scores.withColumn(
        "slice", F.explode(F.array(whole_run_key(), *map(slice_key, dimensions)))
    )


def observed(column: str, is_sample: bool) -> list[Column]:
    """What the statistics need of a row. Rows that share a reference are one cluster."""
    cluster = F.coalesce("reference_hash", "id").alias("cluster")
    names = ["status", "id", *(["weight", "sample_chance", "sample_draw"] if is_sample else [])]
    return [cluster, F.col(column).alias("x"), *map(F.col, names)]


def with_kept_as_slices(rows: DataFrame, names: Sequence[str]) -> DataFrame:
    """Kept columns, as if the rows had been sliced by them."""
    if not names:
        return rows
    added = map_of({name: slice_value(F.col("kept")[name]) for name in names})
    return rows.withColumn("slices", F.map_concat("slices", added))
