"""Rows for people to label."""

import json
import os
from typing import Any, NamedTuple, get_args

import pandas as pd
from pyspark.sql import functions as F

from bertscore_udf.analysis import selection
from bertscore_udf.analysis.measures import MEASURED
from bertscore_udf.analysis.stored_run import StoredRun
from bertscore_udf.errors import InputError
from bertscore_udf.gate.stored_series import Series
from bertscore_udf.labels import draw
from bertscore_udf.labels.sheet_text import CELL_CHARACTERS
from bertscore_udf.labels.table import PEOPLE, latest_labels
from bertscore_udf.metric.claims.findings import claim_findings
from bertscore_udf.report.files import write_sheet
from bertscore_udf.stats.slices import Dimensions
from bertscore_udf.store.record import RunRecord
from bertscore_udf.store.schemas import PAIRS, SCORES
from bertscore_udf.store.statistics import load_threshold

MOST_ROWS = 10_000
FORM = "review_form"
_COLUMNS = [
    "id",
    "label",
    "candidate",
    "reference",
    "correct",
    "precision",
    "recall",
    "f1",
    "status",
    "flags",
]


class Form(NamedTuple):
    """How a sheet's rows were chosen. It is alike in every row, so it gives none away."""

    kind: selection.Kind
    rows: int  # that were picked by their scores
    against: str
    only: str | None
    metric: str = "f1"  # a sheet from format 2 names none
    has_random_rows: bool = True
    spread: Dimensions = ()  # of the random rows
    generation: str = ""
    input: str = ""  # the start of its fingerprint

    def require_drawn_from(self, run: RunRecord) -> None:
        """Another night may have the same ids, with other answers."""
        if not (self.generation in run.editions or run.input_fingerprint.startswith(self.input)):
            raise InputError(
                f'That sheet was drawn from other answers than those of "{run.run_id}". '
                "Name the run that it is of, or draw a new one."
            )

    @classmethod
    def parse(cls, text: str) -> "Form":
        try:
            form = cls(*json.loads(text))
            _require_usable(form.kind, form.rows + 1)
        except (ValueError, TypeError):
            raise InputError(
                f"The column {FORM} has been edited: {text[:60]}. Restore it."
            ) from None
        return form


def review(
    run: StoredRun,
    out: str | os.PathLike[str] | None,
    kind: selection.Kind,
    rows: int,
    against: str,
    blind: bool,
) -> pd.DataFrame:
    _require_usable(kind, rows)
    require_texts(run)
    only = run.only and f"{run.only.column}={run.only.value or ''}"
    record, picked = run.record, 0 if kind == "random" else rows // 2 if blind else rows
    drawn_as = picked < rows, record.dimensions, record.edition, record.input_fingerprint[:12]
    form = Form(kind, picked, against, only or None, run.metric, *drawn_as)
    chosen, known = chosen_rows(run, form), dict[str, str]()
    if form.has_random_rows:
        scores = draw.with_chances(run.measured(record.measure(form.metric)), form.spread)
        rest = scores.where(~F.col("id").isin([row["id"] for row in chosen]))
        chosen += selection.shown(draw.drawn(rest, rows - len(chosen)), MEASURED)
        # So that a larger sheet asks only for the labels that it adds.
        if stored := latest_labels(run.tables, [record]).get((record.run_id, PEOPLE)):
            same = stored.rows.join(run.read(SCORES), ["id", "row_hash"], "semi")
            known = {
                k: "accept" if own else "reject" for k, own in same.select("id", "label").collect()
            }
    texts = selection.texts_of(run.read(PAIRS), [row["id"] for row in chosen], CELL_CHARACTERS)
    extras = {
        "change": kind == "regressed",
        "question": run.config.prompt_column,
        "evidence": run.config.checks_claims,
    }
    taken = [*_COLUMNS, FORM, "change", *(name for name, has in extras.items() if has)]
    headers = {n: f"slice_{n}" if n.lower() in taken else n for n in run.record.slice_columns}

    def cells(row: dict[str, Any]) -> dict[str, Any]:
        own = texts[run.record.run_id, row["id"]]
        return {
            **row,
            "label": known.get(row["id"], ""),
            "question": own["prompt"],
            "candidate": own["candidate"],
            "reference": "\n\n".join(filter(None, own["references"]))[:CELL_CHARACTERS],
            "flags": " ".join(row["flags"]),
            "evidence": "\n\n".join(map(str, claim_findings(row["checks"]))),
            FORM: json.dumps(form),
            **({} if blind else {header: row["slices"][n] for n, header in headers.items()}),
        }

    change, question, evidence = ([name] if has else [] for name, has in extras.items())
    columns = [*_COLUMNS, *change, *headers.values(), *question, *evidence, FORM]
    if blind:
        columns = ["id", "label", *question, "candidate", "reference", FORM]
    table = pd.DataFrame(list(map(cells, chosen)), columns=columns)
    if blind:
        table = table.sample(frac=1, random_state=0, ignore_index=True)
    if out is not None:
        write_sheet(out, table, run.tables.spark)
    return table


def chosen_rows(run: StoredRun, form: Form) -> list[dict[str, Any]]:
    if not form.rows:
        return []
    measure, line = run.record.measure(form.metric), 0.0
    if form.kind == "regressed":
        series = Series(run.tables, run.record.series)
        if not (nights := series.other_side(run.sibling(run.record), form.against)[-1:]):
            raise InputError("This run has no earlier one to have regressed from. Pass --against.")
        name = form.metric if run.can_watch(nights, form.metric) else "f1"
        current, earlier = run.on_one_scale(nights, name).nights
        ranked = selection.ranked(current, form.kind, MEASURED, earlier)
        return selection.first_rows(ranked, form.rows, run.config.slice_columns)
    if form.kind == "borderline" and run.config.threshold:
        measure, line = load_threshold(run.tables, run.config.threshold).rule_for(run.record)
    elif form.kind == "borderline":
        line = run.views(measure.name)[0].median or 0.0
    ranked = selection.ranked(run.measured(measure), form.kind, MEASURED, line=line)
    return selection.first_rows(ranked, form.rows, run.config.slice_columns)


def _require_usable(kind: str, rows: int) -> None:
    if kind not in get_args(selection.Kind) or not 1 <= rows <= MOST_ROWS:
        kinds = ", ".join(get_args(selection.Kind))
        raise InputError(f"A review takes 1 to {MOST_ROWS:,} rows of one of these kinds: {kinds}.")


def require_texts(run: StoredRun) -> None:
    if not run.record.text_kept:
        raise InputError(
            f'The texts of "{run.record.run_id}" were not kept. Score it again with --keep-text '
            "and --overwrite."
        )
