"""Brings each stored pair its question from the input, since `pairs` stores only a hash of it."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from bertscore_udf.rows.checking import CheckedInput
from bertscore_udf.rows.logs.grading_question import GRADING_QUESTION, GRADING_QUESTION_HASH
from bertscore_udf.spark.caching import SMALL_ROWS, cached
from bertscore_udf.spark.dataset import frame_of

_LOST = (
    "Graded without a question, as the input no longer has the one that the run was started with. "
    "To grade the present input, pass --overwrite"
)


@contextmanager
def questions_of(checked: CheckedInput, parts: int) -> Iterator[DataFrame | None]:
    """The input's distinct questions with their hashes, to be joined to so many parts."""
    if not checked.profile.rows_with_question:
        yield None
        return
    questions = frame_of(checked.pairs.select(GRADING_QUESTION_HASH, GRADING_QUESTION)).dropna()
    questions = questions.dropDuplicates([GRADING_QUESTION_HASH])
    with cached(questions) if parts > 1 else nullcontext(questions) as questions:
        # A broadcast is a job of its own.
        yield questions.hint("merge") if checked.profile.rows <= SMALL_ROWS else questions


def with_questions(pairs: DataFrame, questions: DataFrame | None) -> DataFrame:
    if questions is None:
        return pairs.withColumn(GRADING_QUESTION, F.lit(None).cast("string"))
    return pairs.join(questions, GRADING_QUESTION_HASH, "left")


def noting_lost_questions(scored: DataFrame) -> DataFrame:
    """A run may be resumed on an input in which a question has been edited."""
    is_lost = F.col(GRADING_QUESTION_HASH).isNotNull() & F.col(GRADING_QUESTION).isNull()
    notices = F.when(is_lost, F.array_append("notices", _LOST)).otherwise(F.col("notices"))
    question_hash = F.when(~is_lost, F.col(GRADING_QUESTION_HASH))
    return scored.withColumns({"notices": notices, GRADING_QUESTION_HASH: question_hash})
