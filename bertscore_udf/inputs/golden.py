"""Joins the logs to the table of trusted answers."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from bertscore_udf.errors import InputError
from bertscore_udf.inputs.source import PROBLEM

MATCHED = "matched"


def tidy_key(key: Column) -> Column:
    """pandas writes the ids of a column that has a null as 7.0."""
    bare = F.regexp_replace(F.trim(key), r"^(-?\d+)\.0$", "$1")
    return F.when(bare != "", bare)


def by_key(golden: DataFrame, others: Sequence[str]) -> DataFrame:
    """A row for each key. Its references are sorted, as a table's rows have no order."""
    references = F.array_distinct(F.flatten(F.sort_array(F.collect_list("references"))))
    return golden.groupBy("key").agg(
        references.alias("references"),
        F.lit(True).alias(MATCHED),
        *(F.min(name).alias(name) for name in others),
    )


def check_golden(golden: DataFrame, name: str) -> tuple[int, int]:
    """Refuses a table with a broken line. Returns its number of keys, and of rows without one."""
    totals = F.min(PROBLEM), F.count_distinct("key"), F.count("*") - F.count("key")
    problem, keys, without_key = golden.agg(*totals).collect()[0]
    if problem:
        raise InputError(f"The reference table has a line that cannot be read: {problem}. Mend it.")
    if not keys:
        raise InputError(f"The reference table {name} has no row with a key.")
    return keys, without_key


def no_match(logs: DataFrame, golden: DataFrame, columns: tuple[str, str]) -> InputError:
    def sample(frame: DataFrame) -> str:
        keys = frame.select(F.col("key").substr(1, 60)).dropna().distinct().head(5)
        return ", ".join(f'"{row[0]}"' for row in keys) or "no value"

    return InputError(
        f'No row has a golden answer. In the input "{columns[0]}" holds {sample(logs)}; in the '
        f'reference table "{columns[1]}" holds {sample(golden)}. Check --reference-key.'
    )
