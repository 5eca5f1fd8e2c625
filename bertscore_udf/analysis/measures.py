"""A score, a signal's number or a flag, as a column of `scores` or of `slices`."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from bertscore_udf.config import CORRECT, PLAIN_CORRECT
from bertscore_udf.metric.claims import CLAIM_FLAGS
from bertscore_udf.metric.statuses import EMPTY_CANDIDATE, OK, UNMATCHED
from bertscore_udf.signals.base import Measure

MEASURED = "measured"


def row_value(measure: Measure) -> Column:
    """A flag is 1 or 0 for a row whose status is ok, so its mean is a rate."""
    if measure.kind == "flag":
        is_measured = F.col("status") == OK
        if measure.name in CLAIM_FLAGS:  # a row that was not checked is not thereby clean
            is_measured &= F.col("signals")["support"].isNotNull()
        return F.when(is_measured, F.array_contains("flags", measure.name).cast("double"))
    return _number(measure.name) if measure.kind == "number" else F.col(measure.name)


def _number(name: str) -> Column:
    own = F.col("signals")[name]
    return F.coalesce(own, F.col("signals")[CORRECT]) if name == PLAIN_CORRECT else own


def with_measured(scores: DataFrame, measure: Measure) -> DataFrame:
    return scores.withColumn(MEASURED, row_value(measure))


def oriented(measure: Measure) -> Column:
    """The row's value, negated if need be so that higher is better."""
    return -row_value(measure) if measure.lower_is_better else row_value(measure)


def slice_mean(measure: Measure) -> Column:
    if measure.kind == "flag":
        stored_rate = F.col("signals")[measure.name]
        counted = F.try_divide(F.col("flag_counts")[measure.name], F.col(OK))  # as in format 1
        return F.when(F.col("generation").isNull(), counted).otherwise(stored_rate)
    if measure.kind == "number":
        return _number(measure.name)
    return F.col(f"{measure.name}_mean")


def as_scores(scores: DataFrame, measure: Measure) -> DataFrame:
    """A flagged row counts as an empty answer does, and a row without a value as unmatched."""
    value = F.col(MEASURED)
    status = F.when(value.isNull(), UNMATCHED)
    if measure.kind == "flag":
        status = status.when(value != 0, EMPTY_CANDIDATE)
    measured = scores.withColumn(MEASURED, oriented(measure))
    # A row with neither a value nor an answer is seen by the tests of its status.
    seen = measured.where(value.isNotNull() | (F.col("status") == OK))
    return seen.withColumn("status", status.otherwise(OK))
