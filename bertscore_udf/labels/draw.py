"""Random rows with known chances, spread over the slices."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from bertscore_udf.analysis.slicing import slice_key
from bertscore_udf.metric.statuses import SCORED
from bertscore_udf.stats.slices import WHOLE_RUN, Dimensions


def with_chances(scores: DataFrame, dimensions: Dimensions) -> DataFrame:
    """The scored rows, each with its `chance` in one draw.

    The whole run and each dimension get an equal part of the draws, which a dimension's slices
    share equally. So a small slice gets labels too.
    """
    rows = scores.where(F.col("status").isin(*SCORED)).withColumn("cell", F.to_json("slices"))
    cells = rows.groupBy("cell").agg(
        F.first("slices").alias("slices"), F.sum("weight").alias("rows")
    )
    keys, everything = (
        (F.lit(WHOLE_RUN.key), *map(slice_key, dimensions)),
        Window.partitionBy(F.lit(0)),
    )
    parts = (
        1
        / F.sum("rows").over(Window.partitionBy(key))
        / F.size(F.collect_set(key).over(everything))
        for key in keys
    )
    cells = cells.select("cell", (sum(parts, F.lit(0.0)) / len(keys)).alias("chance"))
    return rows.join(cells, "cell").withColumn("chance", F.col("chance") * F.col("weight"))


def drawn(rows: DataFrame, count: int) -> DataFrame:
    """Sequential Poisson sampling (Ohlsson, 1998). A larger draw holds every smaller one."""
    lot = F.pmod(F.xxhash64(F.lit("label"), "id"), 2**52) / 2**52
    return rows.orderBy(lot / F.col("chance"), "id").limit(count)
