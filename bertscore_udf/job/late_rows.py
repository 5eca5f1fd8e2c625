"""Which rows of an input are new or changed, against those that a run has stored."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from bertscore_udf.engine.batches import Batch, rows_of
from bertscore_udf.errors import InputError
from bertscore_udf.rows.identity import DERIVED_ID, row_hash
from bertscore_udf.rows.logs.grading_question import GRADING_QUESTION_HASH
from bertscore_udf.spark.dataset import SparkDataset, frame_of

_SAME_ROW = ["id", "row_hash"]


def with_row_hash(pairs: DataFrame) -> DataFrame:
    """Format 1 stored none."""

    def hashes(batch: Batch) -> dict[str, object]:
        return {"row_hash": list(map(row_hash, rows_of(batch)))}

    lacks_hash = F.col("row_hash").isNull()
    hashed = SparkDataset.of(pairs.where(lacks_hash)).with_columns(hashes)
    return pairs.where(~lacks_hash).unionByName(frame_of(hashed))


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


def rows_to_update(pairs: DataFrame, stored: DataFrame, duplicates: str) -> DataFrame:
    """The new and changed rows, but for retries that lose against the stored row of their id."""
    changed = _changed_or_asked_otherwise(pairs, stored)
    if duplicates == "error":
        return changed
    times = changed.join(stored.select("id", F.col("time").alias("stored_time")), "id", "left")
    now, before = F.col("time"), F.col("stored_time")
    loses = now < before if duplicates == "last" else now > before
    return times.where(~F.coalesce(loses, F.lit(False))).drop("stored_time")


def _changed_or_asked_otherwise(pairs: DataFrame, stored: DataFrame) -> DataFrame:
    """Without ids, equal answers to several questions are numbered, and a late one shifts them."""
    before = stored.select(
        *_SAME_ROW,
        F.col(GRADING_QUESTION_HASH).alias("stored_question"),
        F.lit(True).alias("is_stored"),
    )
    has_other_question = F.col(GRADING_QUESTION_HASH) != F.col("stored_question")
    rows = pairs.join(before, _SAME_ROW, "left")
    return rows.where(F.col("is_stored").isNull() | has_other_question).select(pairs.columns)


def require_clear_update(pairs: DataFrame, stored: DataFrame, duplicates: str) -> None:
    """Refuses late rows of which it cannot be known what a run over all rows would make."""
    before = stored.select("id", F.col("time").alias("stored_time"))
    same_id = pairs.join(before, "id")
    if stored.join(pairs.select("id"), "id", "left_anti").isEmpty():
        return  # the input is the whole day
    is_unclear = F.col("id").rlike(DERIVED_ID.pattern)
    if duplicates != "error":
        is_unclear |= F.col("time").isNull() != F.col("stored_time").isNull()
    if unclear := same_id.where(is_unclear).count():
        raise InputError(
            "The input lacks some of the run's rows, so it is taken for late ones. But "
            f"{unclear:,} of them have no id and equal a stored row, or have a stored row's id and "
            "no time: they may be new, or sent again. Pass the whole day's rows as --input, with "
            "--overwrite if some have changed."
        )


def require_every_row(pairs: DataFrame, stored: DataFrame, column: str) -> None:
    """For a new slice. A derived id changes with it, so such a row would count twice."""
    if missing := stored.join(pairs.select("id"), "id", "left_anti").count():
        raise InputError(
            f'The run did not keep "{column}", and {missing:,} of its rows are not in this input '
            "under their ids. Pass the whole day's rows, with --overwrite if they have no ids."
        )
