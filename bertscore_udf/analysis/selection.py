"""Which rows a person should read. Only the chosen few reach the driver."""

from collections.abc import Sequence
from typing import Any, Literal

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from bertscore_udf.analysis.slicing import slice_key
from bertscore_udf.config import CORRECT
from bertscore_udf.metric.claims import UNCHECKED
from bertscore_udf.metric.statuses import OK
from bertscore_udf.signals.catalogue import ROW_FLAGS
from bertscore_udf.signals.correct import UNSURE

Kind = Literal["worst", "regressed", "flagged", "borderline", "random"]
_SHOWN = ("id", "status", "language", "slices", "flags", "checks", "precision", "recall", "f1")
_GRADE = ("outcome", "reason")
# These say how a row was scored, or how sure the grader is. None is a fault of the answer.
_NO_FAULTS = (*ROW_FLAGS, UNCHECKED, UNSURE)
_NOISE = 1e-4


def ranked(
    scores: DataFrame, kind: Kind, column: str, earlier: DataFrame | None = None, line: float = 0.0
) -> DataFrame:
    """The rows of that kind, with a `rank` that is lowest for the first to read."""
    rows = scores.where(F.col(column).isNotNull()).withColumn("change", F.lit(None).cast("double"))
    score = rank = F.col(column)
    if kind == "borderline":
        rank = F.abs(score - line)
    elif kind == "flagged":
        rows, rank = rows.where(is_flagged()), -score
    elif kind == "regressed":
        assert earlier is not None
        rows = _with_change(rows, earlier, column).where(F.col("change") < -_NOISE)
        rank = F.col("change")
    return rows.select(*_shown(column), "change", rank.alias("rank"))


def is_flagged() -> Column:
    """For what is in the answer, and not for how the row was scored."""
    of_the_answer = F.array_except("flags", F.array(*map(F.lit, _NO_FAULTS)))
    return (F.col("status") == OK) & (F.size(of_the_answer) > 0)


def shown(rows: DataFrame, column: str) -> list[dict[str, Any]]:
    return [row.asDict() | {"change": None} for row in rows.select(*_shown(column)).collect()]


def _shown(column: str) -> list[Column]:
    correct = F.col("signals")[CORRECT].alias(CORRECT)
    return [*map(F.col, _SHOWN + _GRADE), F.col(column).alias("value"), correct]


def top(rows: DataFrame, count: int) -> DataFrame:
    return rows.orderBy("rank", "id").limit(count)


def first_rows(
    rows: DataFrame, count: int, spread_over: Sequence[str] = ()
) -> list[dict[str, Any]]:
    """With slice columns: each slice's first row, then each one's second, and so on."""
    order: list[Column] = [F.col("rank"), F.col("id")]
    if spread_over:
        turn = F.row_number().over(Window.partitionBy(slice_key(spread_over)).orderBy(*order))
        rows, order = (
            rows.withColumn("turn", turn).where(F.col("turn") <= count),
            [F.col("turn"), *order],
        )
    chosen = rows.orderBy(*order).limit(count).drop("rank", "turn")
    return [row.asDict() for row in chosen.collect()]


def texts_of(
    pairs: DataFrame, ids: Sequence[str], most_characters: int
) -> dict[tuple[str, str], dict[str, Any]]:
    """By run and id."""

    def cut(text: Column) -> Column:
        shortened = F.concat(text.substr(1, most_characters - 1), F.lit("…"))
        return F.when(F.length(text) > most_characters, shortened).otherwise(text)

    references = F.transform("references", cut).alias("references")
    found = pairs.where(F.col("id").isin(list(ids))).select(
        "run_id",
        "id",
        references,
        *(cut(F.col(name)).alias(name) for name in ("candidate", "prompt")),
    )
    return {(row["run_id"], row["id"]): row.asDict() for row in found.collect()}


def grades_of(scores: DataFrame, ids: Sequence[str]) -> dict[str, tuple[str | None, str | None]]:
    """Each of those rows' outcome and reason, by id."""
    rows = scores.where(F.col("id").isin(list(ids))).select("id", *_GRADE).collect()
    return {row["id"]: (row["outcome"], row["reason"]) for row in rows}


def _with_change(rows: DataFrame, earlier: DataFrame, column: str) -> DataFrame:
    """Against the same row's earlier score, or else the mean for its question."""
    same_row = earlier.select("id", "question", F.col(column).alias("own"))
    same_question = earlier.groupBy("question").agg(F.avg(column).alias("usual"))
    joined = rows.join(same_row.hint("merge"), ["id", "question"], "left")
    joined = joined.join(same_question.hint("merge"), "question")
    return joined.withColumn("change", F.col(column) - F.coalesce("own", "usual"))
