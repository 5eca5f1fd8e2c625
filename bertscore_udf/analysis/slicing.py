"""A scored row once for each slice that it is in."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from bertscore_udf.analysis.measures import MEASURED
from bertscore_udf.spark.texts import map_of, slice_value
from bertscore_udf.stats.slices import WHOLE_RUN, Dimensions


def slice_key(names: Sequence[str]) -> Column:
    """One string, which groups and joins alike whether values are null or hold commas."""
    return F.to_json(F.array(F.lit(",".join(names)), *(F.col("slices")[name] for name in names)))


def by_slice(scores: DataFrame, dimensions: Dimensions) -> DataFrame:
    return scores.withColumn(
        "slice", F.explode(F.array(F.lit(WHOLE_RUN.key), *map(slice_key, dimensions)))
    )


def question_of_row() -> Column:
    return F.coalesce("question", "id").alias("question")


def observed(is_sample: bool) -> list[Column]:
    """What the statistics need of a row."""
    names = [
        "status",
        "id",
        "candidate_tokens",
        *(["weight", "sample_chance", "sample_draw"] if is_sample else []),
    ]
    return [question_of_row(), F.col(MEASURED).alias("x"), *map(F.col, names)]


def with_kept_as_slices(rows: DataFrame, names: Sequence[str]) -> DataFrame:
    """Kept columns, as if the rows had been sliced by them."""
    if not names:
        return rows
    added = map_of({name: slice_value(F.col("kept")[name]) for name in names})
    return rows.withColumn("slices", F.map_concat("slices", added))
