"""`--only COLUMN=VALUE`: the rows of one team."""

from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from bertscore_udf.config import OVERALL
from bertscore_udf.errors import InputError, listing
from bertscore_udf.record import RunRecord
from bertscore_udf.spark.texts import slice_value
from bertscore_udf.stats.slices import label, shown_key

_LISTED = 30


class Only(NamedTuple):
    column: str
    value: str | None

    @classmethod
    def checked(cls, text: str, run: RunRecord, scores: DataFrame) -> "Only":
        column, has_value, value = (part.strip() for part in text.partition("="))
        known = [*run.slice_columns, *run.config.kept_columns]
        if not has_value or column not in known:
            raise InputError(
                f'--only takes COLUMN=VALUE for a slice or a kept column, and not "{text}". '
                f"The run has: {listing(dict.fromkeys(known)) or 'none'}."
            )
        only = cls(column, value or None)
        if scores.where(only.condition).isEmpty():
            counts = scores.groupBy(only._values.alias("value")).count()
            rows = counts.orderBy(F.desc("count"), "value").head(_LISTED + 1)
            values = [shown_key(row[0])[:60] for row in rows]
            more = " and more" if len(values) > _LISTED else ""
            raise InputError(
                f"No row has {only}. The values are: {listing(values[:_LISTED])}{more}."
            )
        return only

    @property
    def condition(self) -> Column:
        return self._values.eqNullSafe(F.lit(self.value))

    def own_slices(self, slices: DataFrame) -> DataFrame:
        """Of stored slices, the team's own, in the place of the whole run."""
        is_own = (F.col("dimension") == self.column) & F.col("keys")[0].eqNullSafe(
            F.lit(self.value)
        )
        whole = {"dimension": F.lit(OVERALL), "keys": F.array(F.lit(OVERALL))}
        return slices.where(is_own).withColumns(whole)

    @property
    def _values(self) -> Column:
        return slice_value(F.coalesce(F.col("slices")[self.column], F.col("kept")[self.column]))

    def __str__(self) -> str:
        return label(self.column, self.value)
