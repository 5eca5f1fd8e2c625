"""Reads people's labels, each with the chance that its row had of being labelled."""

from typing import Any, NamedTuple

import numpy as np

from bertscore_udf.analysis.measures import inputs_of
from bertscore_udf.analysis.stored_run import StoredRun
from bertscore_udf.engine.batches import Batch, smallest_text
from bertscore_udf.errors import InputError, warn
from bertscore_udf.labels.draw import with_chances
from bertscore_udf.labels.matching import label_rows
from bertscore_udf.labels.review import FORM, Form, chosen_rows
from bertscore_udf.rows.request import PROBLEM, Request, Wanted
from bertscore_udf.store.user_tables import open_user_table

_MAX_FORMS = 20
_MAX_LABELS = 2_000_000  # they are held on the driver


class LabelFile(NamedTuple):
    source: Any  # a path, a table's name or a DataFrame
    id_column: str
    label_column: str
    accept_from: float | None


def read_labels(run: StoredRun, file: LabelFile, guesses_cut: bool) -> tuple[Batch, list[Form]]:
    """The labelled rows with all their measures, and how their sheets were drawn.

    `chance` is NaN unless the sheets say that they have random rows.
    """
    wanted = {
        "id": Wanted(file.id_column, "--id-column"),
        "label": Wanted(file.label_column, "--label-column"),
        "form": Wanted(FORM, "", required=False, if_odd="ignore"),
    }
    request = Request(wanted)
    with open_user_table(run.tables, file.source, request) as source:
        for warning in source.warnings:
            warn(warning)
        rows = source.rows.select(*request.columns, PROBLEM)
        filled = rows.filter(lambda batch: batch[["label", PROBLEM]].fillna("").ne("").any(axis=1))
        labels = filled.first(_MAX_LABELS + 1)
    if len(labels) > _MAX_LABELS:
        raise InputError(f"There are over {_MAX_LABELS:,} labels. Pass a sample of them.")
    problem = smallest_text(labels[PROBLEM])
    if problem:
        raise InputError(f"The labels cannot all be read: {problem}. Mend the file.")
    stated = sorted({text for text in labels["form"].dropna() if text.strip()})
    forms = [Form.parse(text) for text in stated[:_MAX_FORMS]]
    for form in forms:
        form.require_drawn_from(run.record)
    inputs = (name for measure in run.record.measures.values() for name in inputs_of(measure))
    labelled = label_rows(run.scores("row_hash", *inputs), labels, file.accept_from, guesses_cut)
    return _with_chances(run, labelled, forms), forms


def _with_chances(run: StoredRun, labelled: Batch, forms: list[Form]) -> Batch:
    """A row that was picked by its score gets the chance 1, so it represents no other row."""
    if not (forms and all(form.has_random_rows for form in forms)):
        return labelled.assign(chance=np.nan)
    teams = [run.narrowed(form.only) for form in forms]
    picked = {row["id"] for rows in map(chosen_rows, teams, forms) for row in rows}
    population = teams[0] if len({form.only for form in forms}) == 1 else run
    chances = with_chances(population.scores(), forms[0].spread).select("id", "chance")
    draws = (~labelled["id"].isin(picked)).sum()
    rows = labelled.merge(chances.where(id=set(labelled["id"])).collect(), on="id")
    chance = (rows["chance"] * draws).clip(upper=1)
    return rows.assign(chance=chance.mask(rows["id"].isin(picked), 1.0))
