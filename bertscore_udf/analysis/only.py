"""`--only COLUMN=VALUE`: the rows of one team."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from bertscore_udf.config import OVERALL
from bertscore_udf.errors import InputError, listing
from bertscore_udf.spark.texts import slice_value
from bertscore_udf.stats.slices import Only, shown_key
from bertscore_udf.store.record import RunRecord

_LISTED = 30


def value_of(column: str) -> Column:
    return slice_value(F.coalesce(F.col("slices")[column], F.col("kept")[column]))


def is_of(team: Only) -> Column:
    return value_of(team.column).eqNullSafe(F.lit(team.value))


def require_rows(team: Only, run: RunRecord, scores: DataFrame) -> None:
    if team.column not in (known := dict.fromkeys([*run.slice_columns, *run.config.kept_columns])):
        raise InputError(
            f'--only takes COLUMN=VALUE for a slice or a kept column, and not "{team.column}". '
            f"The run has: {listing(known) or 'none'}."
        )
    if scores.where(is_of(team)).isEmpty():
        counts = scores.groupBy(value_of(team.column).alias("value")).count()
        rows = counts.orderBy(F.desc("count"), "value").head(_LISTED + 1)
        values = [shown_key(row[0])[:60] for row in rows]
        more = " and more" if len(values) > _LISTED else ""
        raise InputError(f"No row has {team}. The values are: {listing(values[:_LISTED])}{more}.")


def own_slices(team: Only, slices: DataFrame) -> DataFrame:
    """Of stored slices, the team's own, in the place of the whole run."""
    is_own = (F.col("dimension") == team.column) & F.col("keys")[0].eqNullSafe(F.lit(team.value))
    whole = {"dimension": F.lit(OVERALL), "keys": F.array(F.lit(OVERALL))}
    return slices.where(is_own).withColumns(whole)
