"""People's labels in, each with the chance that its row had of being labelled."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from bertscore_udf.analysis.stored_run import StoredRun
from bertscore_udf.errors import InputError, warn
from bertscore_udf.labels.draw import with_chances
from bertscore_udf.labels.matching import label_rows
from bertscore_udf.labels.review import FORM, Form, chosen_rows
from bertscore_udf.rows.request import PROBLEM, Request, Wanted
from bertscore_udf.spark.caching import cached
from bertscore_udf.spark.inputs.sources import open_input
from bertscore_udf.store.schemas import SCORES

_MOST_FORMS = 20


class LabelFile(NamedTuple):
    source: str | os.PathLike[str] | DataFrame
    id_column: str
    label_column: str
    accept_from: float | None


@contextmanager
def read_labels(
    run: StoredRun, file: LabelFile, guesses_cut: bool
) -> Iterator[tuple[DataFrame, list[Form]]]:
    """The labelled rows of `scores`, and how their sheets were drawn.

    `chance` is null unless the sheets say that they have random rows.
    """
    given = os.fspath(file.source) if isinstance(file.source, os.PathLike) else file.source
    request = Request(
        {
            "id": Wanted(file.id_column, "--id-column"),
            "label": Wanted(file.label_column, "--label-column"),
            "form": Wanted(FORM, "", required=False, if_odd="ignore"),
        }
    )
    with open_input(run.tables.spark, given, request) as source:
        for warning in source.warnings:
            warn(warning)
        if problem := source.frame.agg(F.min(PROBLEM)).collect()[0][0]:
            raise InputError(f"The labels cannot all be read: {problem}. Mend the file.")
        stated = source.frame.where(F.trim("form") != "").select("form").distinct()
        forms = [Form.parse(row[0]) for row in stated.orderBy("form").head(_MOST_FORMS)]
        for form in forms:
            form.require_drawn_from(run.record)
        rows = label_rows(
            run.read(SCORES), source.frame.select("id", "label"), file.accept_from, guesses_cut
        )
        with cached(_with_chances(run, rows, forms)) as labelled:
            yield labelled, forms


def _with_chances(run: StoredRun, labelled: DataFrame, forms: list[Form]) -> DataFrame:
    """A row that was picked by its score was certain, and stands only for itself."""
    if not (forms and all(form.has_random_rows for form in forms)):
        return labelled.withColumn("chance", F.lit(None).cast("double"))
    teams = [run.narrowed(form.only) for form in forms]
    ids = {row["id"] for each in zip(teams, forms, strict=True) for row in chosen_rows(*each)}
    is_chosen = F.col("id").isin(sorted(ids))
    everyone = (teams[0] if len({form.only for form in forms}) == 1 else run).read(SCORES)
    chances = with_chances(everyone, forms[0].spread).select("id", "chance")
    chance = F.col("chance") * labelled.where(~is_chosen).count()
    return labelled.join(chances, "id").withColumn(
        "chance", F.when(is_chosen, 1.0).otherwise(F.least(chance, F.lit(1.0)))
    )
