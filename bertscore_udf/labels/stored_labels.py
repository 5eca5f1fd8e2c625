"""A run's labels with what an estimate needs of its scores, and their change from other runs."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from math import sqrt

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from bertscore_udf.analysis.slicing import by_slice, question_of_row
from bertscore_udf.analysis.stored_run import StoredRun
from bertscore_udf.config import CORRECT
from bertscore_udf.errors import NotComparable
from bertscore_udf.gate.series import AcceptedNight
from bertscore_udf.gate.shares import BY_A_JUDGE, BY_PEOPLE, ShareChange, ShareChanges
from bertscore_udf.labels.estimate import RunLabels
from bertscore_udf.labels.inference import Labelled, Population, change
from bertscore_udf.labels.table import MODEL, PEOPLE, Batch, latest_labels
from bertscore_udf.metric.statuses import SCORED
from bertscore_udf.stats.comparison import change_of
from bertscore_udf.stats.slices import WHOLE_RUN, Slice
from bertscore_udf.stats.sums import SliceSums
from bertscore_udf.store.schemas import SCORES

_OF_A_LABEL = ("id", "label", "chance", "labeller", "problem", "generation")


def labels_of(
    run: StoredRun, stored: Mapping[tuple[str, str], Batch] | None = None
) -> RunLabels | None:
    stored = stored or latest_labels(run.tables, [run.record])

    def made_by(who: str) -> Labelled | None:
        if not (batch := stored.get((run.record.run_id, who))):
            return None
        if (key := (batch.time, run.record.revision, run.only)) not in run.labelled:
            run.labelled[key] = with_scores(run, batch.rows)
        return run.labelled[key]

    people, judge = made_by(PEOPLE), made_by(MODEL)
    return RunLabels(people, judge) if people or judge else None


def with_scores(run: StoredRun, labels: DataFrame) -> Labelled | None:
    """Only the labelled rows reach the driver. A label of a row that has changed is left out."""
    scores = run.read(SCORES).where(F.col("status").isin(*SCORED))
    own = scores.select("id", "row_hash", "slices", "weight", question_of_row(), _score())
    sizes = own.groupBy("question").agg(F.count("*").alias("question_rows"))
    given = labels.select(*_OF_A_LABEL, F.col("row_hash").alias("labelled_hash"))
    joined = own.join(given, "id").where(F.col("row_hash").eqNullSafe(F.col("labelled_hash")))
    joined = joined.join(sizes, "question").orderBy("id")
    if (rows := pd.DataFrame(joined.collect(), columns=joined.columns)).empty:
        return None
    dimensions = run.record.dimensions
    rows["slices"] = [
        [WHOLE_RUN, *(Slice(",".join(d), tuple(map(values.get, d))) for d in dimensions)]
        for values in rows["slices"]
    ]
    slices = _populations(run, scores, rows["generation"].iloc[0])
    return Labelled(rows.astype({"label": float}), slices)


def share_changes(run: StoredRun, earlier: Sequence[AcceptedNight]) -> list[ShareChanges]:
    """For each kind of label, against the last of those nights that has it."""
    others = [each for each in earlier if each.night.run_id != run.record.run_id]
    records = [run.record, *(run.known[each.night.run_id] for each in others)]
    stored = latest_labels(run.tables, records) if others else {}
    open_kinds = {by for run_id, by in stored if run_id == run.record.run_id}
    if not (open_kinds and (current := labels_of(run, stored))):
        return []
    found = []
    for night in reversed(others):
        if open_kinds & {by for run_id, by in stored if run_id == night.night.run_id}:
            labels = labels_of(run.sibling(run.known[night.night.run_id], run.only), stored)
            for now, before in current.alike(labels) if labels else ():
                if (kind := PEOPLE if now.people else MODEL) in open_kinds:
                    open_kinds.remove(kind)
                    found.append(_changes(run, night, now, before))
    return found


def _changes(
    run: StoredRun, night: AcceptedNight, now: RunLabels, before: RunLabels
) -> ShareChanges:
    paired: Mapping[Slice, SliceSums] = {}
    with suppress(NotComparable):  # labels compare whatever the scorers were
        paired = run.sums([night], CORRECT).slices
    slices = {}
    for where in (each for each in now.deciding.slices if each in before.deciding.slices):
        if (current := now.mean(where)) and (earlier := before.mean(where)):
            sides = (each.deciding.slices[where] for each in (now, before))
            error = sqrt(sum(each.variance / each.rows for each in sides))
            if where in paired and (interval := change_of(paired[where]).interval):
                error = (interval[1] - interval[0]) / 4
            labels, ends = min(current.labels, earlier.labels), change(current, earlier, error)
            slices[where] = ShareChange(earlier.value, current.value, labels, *ends)
    test, teams = BY_PEOPLE if now.people else BY_A_JUDGE, [team for team, _ in night.teams]
    return ShareChanges(test, night.night.run_id, now.source, slices, teams)


def _score() -> Column:
    """Any score keeps the estimate unbiased, so a run from before `correct` uses F1."""
    return F.coalesce(F.col("signals")[CORRECT], "raw_f1").alias("score")


def _populations(run: StoredRun, scores: DataFrame, generation: str) -> dict[Slice, Population]:
    generations, weight, x = run.record.editions, F.col("weight"), F.col("score")
    later = generations[generations.index(generation) + 1 :] if generation in generations else []
    is_late = F.coalesce("origin", "generation").isin(later).cast("double")
    sliced = by_slice(scores, run.record.dimensions).withColumn("score", _score())
    terms = (weight, weight * x, weight * x * x, weight * (weight - 1), weight * is_late)
    found = {}
    for key, rows, total, squares, unsampled, late in (
        sliced.groupBy("slice").agg(*map(F.sum, terms)).collect()
    ):
        variance = max(0.0, squares / rows - (total / rows) ** 2)
        sampling = variance * unsampled / rows**2
        found[Slice.parse(key)] = Population(rows, total / rows, variance, sampling, late / rows)
    return found
