"""People's labels, as words or as grades, joined to the rows that they are of."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from bertscore_udf.errors import InputError, listing, warn
from bertscore_udf.labels.sheet_text import APOSTROPHE, CONTROLS, PICTURES
from bertscore_udf.metric.statuses import SCORED

_ACCEPT = ["accept", "yes", "true", "1", "y", "t", "1.0", "accepted", "acceptable", "ok"]
_ACCEPT += ["good", "pass", "correct", "right"]
_REJECT = ["reject", "no", "false", "0", "n", "f", "0.0", "rejected", "unacceptable", "bad"]
_REJECT += ["fail", "incorrect", "wrong"]
_SCALES = [(0, 1), (1, 3), (1, 5), (0, 5), (1, 10), (0, 10), (0, 100)]


def label_rows(
    scores: DataFrame, labels: DataFrame, accept_from: float | None = None, guesses_cut: bool = True
) -> DataFrame:
    """Takes `id` and `label`. Gives the scored rows that have one, with `accept` and `grade`."""
    word = F.lower(F.regexp_replace("label", r"^\s+|\s+$", ""))
    number = F.when(word.rlike(r"^[+-]?\d*[.,]?\d+(e-?\d+)?$"), F.translate(word, ",", "."))
    given = labels.where(word != "").select(
        _as_in_a_sheet(F.regexp_replace("id", APOSTROPHE, "")).alias("id"),
        "label",
        F.when(word.isin(*_ACCEPT), 1.0).when(word.isin(*_REJECT), 0.0).alias("said"),
        number.cast("double").alias("number"),
    )
    count, said, numbers, low, high = given.agg(
        F.count("*"), F.count("said"), F.count("number"), F.min("number"), F.max("number")
    ).collect()[0]
    if not count:
        raise InputError("No row has a label. Write accept or reject in the label column.")
    grade, accept = F.col("said"), F.col("said") == 1
    if numbers == count and (said < count or accept_from is not None):
        low, high = next(((a, b) for a, b in _SCALES if a <= low and high <= b), (low, high))
        grade = (F.col("number") - low) / (high - low or 1)
        accept = grade > 0.5 if accept_from is None else F.col("number") >= accept_from
        if accept_from is None:
            scale = f"The labels are grades from {low:g} to {high:g}"
            if not guesses_cut:
                raise InputError(f"{scale}. Pass --accept-from with the lowest that is right.")
            warn(f"{scale}. Those above {(low + high) / 2:g} count as accepted: see --accept-from.")
    elif said < count:
        odd = _examples(given.where(F.col("said").isNull()), F.col("label"))
        raise InputError(
            f"These labels are neither accept nor reject: {odd}. Write "
            f"{listing(_ACCEPT[:4])} or {listing(_REJECT[:4])}, or leave the cell empty."
        )
    by_id = given.groupBy("id").agg(
        F.avg(grade).alias("grade"),
        F.min(accept).alias("accept"),
        F.max(accept).alias("most"),
        F.count("*").alias("times"),
    )
    is_same = _as_in_a_sheet(scores["id"]) == F.col("labels.id")
    joined = by_id.alias("labels").join(scores, is_same, "left")
    _name_faults(joined)
    labelled = joined.where(F.col("status").isin(*SCORED))
    return labelled.select(*(scores[name] for name in scores.columns), "accept", "grade")


def _name_faults(joined: DataFrame) -> None:
    fault = (
        F.when(F.col("accept") != F.col("most"), "both")
        .when(F.col("status").isNull(), "are left out, as the run has no such id")
        .when(~F.col("status").isin(*SCORED), "are left out, as their rows have no score")
        .when(F.col("times") > 1, "count once, though they are given twice or more")
    )
    ids = F.sort_array(F.collect_list(F.when(fault.isNotNull(), F.col("labels.id").substr(1, 60))))
    groups = joined.groupBy(fault).agg(F.count("*"), F.slice(ids, 1, 5)).collect()
    found = {what: (count, ", ".join(f'"{each}"' for each in own)) for what, count, own in groups}
    if "both" in found:
        raise InputError(
            f"These ids are labelled both accept and reject: {found['both'][1]}. "
            "Keep one label each."
        )
    if all(what and "left out" in what for what in found):
        examples = next(iter(found.values()))[1]
        raise InputError(
            f"No label's id is in the run: {examples}. Check the run and --id-column."
            if any("such id" in what for what in found)
            else f"None of the labelled rows has a score: {examples}."
        )
    for what, (count, examples) in found.items():
        if what:
            warn(f"{count:,} labels {what}: {examples}.")


def _as_in_a_sheet(text: Column) -> Column:
    return F.translate(text, CONTROLS, PICTURES)


def _examples(frame: DataFrame, column: Column) -> str:
    found = frame.select(column.substr(1, 60).alias("value")).distinct().orderBy("value").limit(5)
    return ", ".join(f'"{row[0]}"' for row in found.collect())
