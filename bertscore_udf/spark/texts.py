"""Spark expressions on a pair."""

from pyspark.sql import Column
from pyspark.sql import functions as F

from bertscore_udf.encoder import texts


def has_text(text: Column) -> Column:
    return F.coalesce(text.rlike(texts.VISIBLE), F.lit(False))


def characters(references: Column) -> Column:
    return F.length(F.concat_ws("", references))


def map_of(values: dict[str, Column]) -> Column:
    return F.create_map(*(part for name, value in values.items() for part in (F.lit(name), value)))
