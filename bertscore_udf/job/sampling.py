"""`--sample N`: which rows are scored, and how many rows each stands for."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from bertscore_udf.errors import warn
from bertscore_udf.metric.statuses import OK
from bertscore_udf.rows.checking import CheckedInput
from bertscore_udf.rows.pairs import EXPECTED_STATUS
from bertscore_udf.spark.caching import cached
from bertscore_udf.spark.dataset import SparkDataset, frame_of
from bertscore_udf.stats.slices import Dimensions

_SAVES_NOTHING = 0.9  # of the rows are scored all the same
_BUSY = 10_000  # rows of one reference


@contextmanager
def sampled(checked: CheckedInput, dimensions: Dimensions, size: int) -> Iterator[CheckedInput]:
    with with_sample_weights(frame_of(checked.pairs), dimensions, size) as pairs:
        counts, warnings = count_sample(pairs, size)
        for warning in warnings:
            warn(warning)
        yield replace(
            checked,
            pairs=SparkDataset.of(pairs),
            counts=checked.counts | counts,
            warnings=[*checked.warnings, *warnings],
        )


@contextmanager
def with_sample_weights(pairs: DataFrame, dimensions: Dimensions, size: int) -> Iterator[DataFrame]:
    """A row that is left out gets the weight 0. One that needs no encoder is never left out.

    Rows that agree in every slice are a cell. Its weights add up to its rows exactly.
    """
    draw = F.when(F.col("is_open"), F.col("sample_draw"))
    wins = (draw < F.col("sample_chance")) | (draw == F.col("lowest"))
    with cached(_with_lots(pairs)) as lots, cached(_cells(lots, draw, dimensions, size)) as cells:
        winners = lots.join(F.broadcast(cells), "cell").where(wins).groupBy("cell").count()
        weight = F.when(~F.col("is_open"), 1.0).when(wins, F.col("rows") / F.col("count"))
        with cached(cells.join(winners, "cell", "left")) as counted:
            drawn = lots.join(F.broadcast(counted), "cell")
            yield drawn.withColumn("weight", weight.otherwise(0.0)).select(pairs.columns)


def _with_lots(pairs: DataFrame) -> DataFrame:
    """By the reference and the row's turn in it, so that nights with other ids overlap too.

    A busy reference is in every sample, so its rows go by their ids and need no turns.
    """
    rows = pairs.withColumn("cluster", F.coalesce("reference_hash", "id"))
    busy = rows.groupBy("cluster").count().where(F.col("count") > _BUSY)
    rows = rows.join(F.broadcast(busy), "cluster", "left")
    cluster = F.when(F.col("count").isNull(), F.col("cluster")).otherwise(F.col("id"))
    turn = F.row_number().over(Window.partitionBy(cluster).orderBy(F.xxhash64("id"), "id"))
    lot = F.pmod(F.xxhash64(F.lit("sample"), cluster, turn), 2**52) / 2**52
    columns = {
        "cell": F.to_json("slices"),
        "is_open": F.col(EXPECTED_STATUS) == OK,
        "sample_draw": lot,
    }
    return rows.withColumns(columns).drop("count", "cluster", "sample_chance")


def _cells(lots: DataFrame, draw: Column, dimensions: Dimensions, size: int) -> DataFrame:
    cells = lots.groupBy("cell").agg(F.count(draw).alias("rows"), F.min(draw).alias("lowest"))
    cells = cells.withColumn("slices", F.from_json("cell", "map<string,string>"))
    keys = [[F.lit(0)], *([F.col("slices")[name] for name in names] for names in dimensions)]
    smallest = F.array_min(F.array(*(F.sum("rows").over(Window.partitionBy(*key)) for key in keys)))
    chance = F.lit(size) / F.greatest(smallest, F.lit(size))
    return cells.withColumn("sample_chance", chance).drop("slices")


def count_sample(pairs: DataFrame, size: int) -> tuple[dict[str, int], list[str]]:
    """And a warning if it saves next to nothing."""
    is_open = F.col(EXPECTED_STATUS) == OK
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
