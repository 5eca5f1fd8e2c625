"""Which rows of an input are new or changed, against those that a run has stored."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from bertscore_udf.inputs.pairs import content

_SAME_ROW = ["id", "row_hash"]


def with_row_hash(pairs: DataFrame) -> DataFrame:
    """Format 1 stored none."""
    return pairs.withColumn(
        "row_hash", F.coalesce("row_hash", F.xxhash64(content(F.col("references"))))
    )


def new_or_changed(pairs: DataFrame, stored: DataFrame) -> DataFrame:
    return pairs.join(stored.select(*_SAME_ROW), _SAME_ROW, "left_anti")


def count_late_rows(stored: DataFrame, pairs: DataFrame) -> int:
    """0 unless the input is the stored one plus later rows, which may be retries of stored ids."""
    stored = with_row_hash(stored)
    missing = new_or_changed(stored, pairs).select("id", F.col("time").alias("stored_time"))
    retries = missing.join(pairs.select("id", "time"), "id", "left")
    if not retries.where(~F.coalesce(F.col("time") > F.col("stored_time"), F.lit(False))).isEmpty():
        return 0
    return new_or_changed(pairs, stored).count()
