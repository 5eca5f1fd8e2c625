"""`--sample N`: which rows are scored, and how many rows each stands for."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from bertscore_udf.aggregates.slicing import slice_key
from bertscore_udf.metric.statuses import OK
from bertscore_udf.spark.texts import expected_status
from bertscore_udf.stats.slices import WHOLE_RUN, Dimensions

_SAVES_NOTHING = 0.9  # of the rows are scored all the same


def with_sample_weights(pairs: DataFrame, dimensions: Dimensions, size: int) -> DataFrame:
    """A row that is left out gets the weight 0. One that needs no encoder is never left out.

    Rows that agree in every slice are a cell. Its weights add up to its rows exactly.
    """
    # The lot goes by the reference and the row's turn in it, so nights with other ids overlap too.
    cluster = F.coalesce("reference_hash", "id")
    turn = F.row_number().over(Window.partitionBy(cluster).orderBy(F.xxhash64("id"), "id"))
    lots = pairs.select(
        "id",
        "slices",
        F.to_json("slices").alias("cell"),
        (expected_status() == OK).alias("is_open"),
        (F.pmod(F.xxhash64(F.lit("sample"), cluster, turn), 2**52) / 2**52).alias("sample_draw"),
    )
    draw = F.when(F.col("is_open"), F.col("sample_draw"))
    cells = lots.groupBy("cell").agg(
        F.first("slices").alias("slices"), F.count(draw).alias("rows"), F.min(draw).alias("lowest")
    )
    keys = (F.lit(WHOLE_RUN.key), *map(slice_key, dimensions))
    smallest = F.array_min(F.array(*(F.sum("rows").over(Window.partitionBy(key)) for key in keys)))
    chance = F.lit(size) / F.greatest(smallest, F.lit(size))
    cells = cells.withColumn("sample_chance", chance).drop("slices")

    wins = (draw < F.col("sample_chance")) | (draw == F.col("lowest"))
    weight = (
        F.when(~F.col("is_open"), 1.0)
        .when(wins, F.col("rows") / F.count_if(wins).over(Window.partitionBy("cell")))
        .otherwise(0.0)
    )
    drawn = lots.join(cells, "cell").select(
        "id", "sample_chance", "sample_draw", weight.alias("weight")
    )
    return pairs.drop("sample_chance", "sample_draw", "weight").join(drawn, "id")


def count_sample(pairs: DataFrame, size: int) -> tuple[dict[str, int], list[str]]:
    """And a warning if it saves next to nothing."""
    is_open = expected_status() == OK
    rows, left_out, cells = pairs.agg(
        F.count_if(is_open), F.count_if(F.col("weight") == 0), F.count_distinct(F.to_json("slices"))
    ).collect()[0]
    counts = {"sampled": rows - left_out, "not_sampled": left_out}
    if rows <= size or rows - left_out < _SAVES_NOTHING * rows:
        return counts, []
    return counts, [
        f"--sample {size:,} saves next to nothing: with {cells:,} combinations of slice values, "
        f"{rows - left_out:,} of {rows:,} rows are scored. Lower it, or slice by fewer columns."
    ]
