"""People's accept and reject labels, joined to the rows that they are of."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from bertscore_udf.errors import InputError, listing, warn
from bertscore_udf.labels.sheet_text import APOSTROPHE, CONTROLS, PICTURES
from bertscore_udf.metric.statuses import SCORED

_ACCEPT = ["accept", "yes", "true", "1", "y", "t", "1.0", "accepted", "acceptable", "ok"]
_ACCEPT += ["good", "pass", "correct"]
_REJECT = ["reject", "no", "false", "0", "n", "f", "0.0", "rejected", "unacceptable", "bad"]
_REJECT += ["fail", "incorrect", "wrong"]


def label_rows(scores: DataFrame, labels: DataFrame) -> DataFrame:
    """Takes the columns id and label. Gives the scored rows that have one, with `accept`."""
    word = F.lower(F.regexp_replace("label", r"^\s+|\s+$", ""))
    given = labels.where(word != "").select(
        _as_in_a_sheet(F.regexp_replace("id", APOSTROPHE, "")).alias("id"),
        "label",
        F.when(word.isin(*_ACCEPT), True).when(word.isin(*_REJECT), False).alias("accept"),
    )
    if odd := _examples(given.where(F.col("accept").isNull()), F.col("label")):
        raise InputError(
            f"These labels are neither accept nor reject: {odd}. Write "
            f"{listing(_ACCEPT[:4])} or {listing(_REJECT[:4])}, or leave the cell empty."
        )
    by_id = given.groupBy("id").agg(F.min("accept").alias("accept"), F.max("accept").alias("most"))
    if both := _examples(by_id.where(F.col("accept") != F.col("most")), F.col("id")):
        raise InputError(
            f"These ids are labelled both accept and reject: {both}. Keep one label each."
        )
    by_id, is_same = by_id.alias("labels"), _as_in_a_sheet(scores["id"]) == F.col("labels.id")
    unknown = by_id.join(scores, is_same, "left_anti")
    if count := unknown.count():
        examples = _examples(unknown, F.col("id"))
        if count == by_id.count():
            raise InputError(
                f"No label's id is in the run: {examples}. Check the run and --id-column."
            )
        warn(f"{count:,} labels are left out, as the run has no such id: {examples}.")
    labelled = scores.where(F.col("status").isin(*SCORED)).join(by_id, is_same)
    return labelled.select(*(scores[name] for name in scores.columns), "accept")


def _as_in_a_sheet(text: Column) -> Column:
    return F.translate(text, CONTROLS, PICTURES)


def _examples(frame: DataFrame, column: Column) -> str:
    found = frame.select(column.substr(1, 60).alias("value")).distinct().orderBy("value").limit(5)
    return ", ".join(f'"{row[0]}"' for row in found.collect())
