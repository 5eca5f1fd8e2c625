"""Scores against an edited golden answer say nothing of the model, so they are not compared."""

from collections.abc import Sequence
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from bertscore_udf.metric.statuses import OK

_MORE_FAULTS = 0.2  # of a question's rows; a fault owes nothing to the reference, so those stay


def without_edited(nights: Sequence[DataFrame]) -> tuple[list[DataFrame], int]:
    """The first night is the current one. Also returns how many of its rows were set apart."""

    def by_question(rows: DataFrame, side: str) -> DataFrame:
        return rows.groupBy("question").agg(
            F.collect_set("reference_hash").alias(f"hashes_{side}"),
            F.avg((F.col("status") == OK).cast("int")).alias(f"ok_{side}"),
            F.sum("weight").alias(f"rows_{side}"),
        )

    current, *earlier = nights
    columns = (each.select("question", "reference_hash", "status", "weight") for each in earlier)
    both = by_question(current, "now").join(
        by_question(reduce(lambda a, b: a.unionByName(b), columns), "before"), "question"
    )
    is_alike = F.abs(F.col("ok_now") - F.col("ok_before")) < _MORE_FAULTS
    is_known = F.arrays_overlap("hashes_now", "hashes_before")
    both = both.where((F.size("hashes_now") > 0) & (F.size("hashes_before") > 0))
    edited = both.where(~is_known & is_alike)
    # Once some earlier night has the new answer, only the older ones are left out.
    outdated = both.where(is_known | is_alike).select(
        "question", F.explode(F.array_except("hashes_before", "hashes_now")).alias("reference_hash")
    )
    kept = [each.join(outdated, ["question", "reference_hash"], "left_anti") for each in earlier]
    count = edited.agg(F.sum("rows_now")).collect()[0][0] or 0
    return [current.join(edited.select("question"), "question", "left_anti"), *kept], round(count)
