"""`estimate`: takes people's labels if they are a fair draw, and gives the share that is right."""

import json
import os
from dataclasses import replace

from bertscore_udf.analysis.stored_run import StoredRun
from bertscore_udf.config import GateRules
from bertscore_udf.engine.batches import rows_of
from bertscore_udf.errors import InputError, NotComparable, warn
from bertscore_udf.gate.shares import ShareChanges
from bertscore_udf.gate.stored_series import Series, changing
from bertscore_udf.gate.verdict import FAIL
from bertscore_udf.labels.estimate import RunLabels, Share, ShareEstimate
from bertscore_udf.labels.inference import Labelled
from bertscore_udf.labels.label_files import LabelFile, read_labels
from bertscore_udf.labels.review import Form
from bertscore_udf.labels.stored_labels import labels_of, share_changes, with_scores
from bertscore_udf.labels.table import PEOPLE, save_labels
from bertscore_udf.metric.statuses import SCORED
from bertscore_udf.stats.slices import WHOLE_RUN, Slice, label

_MOST_LABELS = 200_000
_TOO_ODD = 4.5  # standard errors; a fair draw is refused once in 100,000 times
_TOO_UNLIKELY = 1e-5  # that a fair draw misses a slice
_DRAW = "Draw fair ones: bertscore review {} --blind --kind random"


def store_labels(run: StoredRun, file: LabelFile, is_random: bool, labeller: str | None) -> None:
    record, way_out = run.record, _DRAW.format(run.record.run_id)
    labelled, forms = read_labels(run, file, guesses_cut=False)
    fault = _fault_of(forms, is_random)
    if fault:
        raise InputError(f"{fault}. {way_out}")
    if len(labelled) > _MOST_LABELS:
        raise InputError(
            f"An estimate takes up to {_MOST_LABELS:,} labels, and not {len(labelled):,}."
        )
    if not forms:
        labelled["chance"] = len(labelled) / run.scores().where(status=SCORED).count()
    history = record.version_history
    drawn_at = [form.version for form in forms if form.version in history]
    name = os.path.basename(file.source) if isinstance(file.source, (str, os.PathLike)) else ""
    labels = labelled[["id", "row_hash", "chance"]].assign(
        made_by=PEOPLE,
        labeller=labeller or (f"people, in {name}" if name else PEOPLE),
        label=labelled["accept"].astype(float),
        generation=min(drawn_at, key=history.index, default=record.version),
        problem=None,
    )
    scored = with_scores(run, labels)
    fault = _unfair(scored) if scored else None
    if fault:
        raise InputError(f"These rows were not drawn at random: {fault}. {way_out}")
    save_labels(run.tables, record, rows_of(labels))


def _fault_of(forms: list[Form], is_random: bool) -> str | None:
    if picked := next((form for form in forms if not form.has_random_rows), None):
        return (
            f"These are the {picked.kind} rows, picked by score, so they cannot stand for the rest"
        )
    if team := next((form.only for form in forms if form.only), None):
        return f"These rows are all of {team}, so they cannot stand for the run"
    if not (forms or is_random):
        return (
            "Nothing says how these rows were picked, and rows that were picked by score give a "
            "biased share. If they were drawn at random, pass --random"
        )
    return None


def _unfair(labelled: Labelled) -> str | None:
    rows, drawn = labelled.slices[WHOLE_RUN].rows, labelled.clusters(labelled.rows)
    for where, population in labelled.slices.items():
        if labelled.inside(where).empty and (1 - population.rows / rows) ** drawn < _TOO_UNLIKELY:
            name = label(where.dimension, where.value)
            return f"none is of {name}, which has {population.rows / rows:.0%} of the rows"
    if abs(oddness := labelled.oddness()) > _TOO_ODD:
        return f"their scores are far {'above' if oddness > 0 else 'below'} those of the other rows"
    return None


def renew_verdict(run: StoredRun) -> None:
    """Labels come after the verdict, and the next night must know what they show."""

    def renew(series: Series) -> None:
        row = series.row(run.record)
        if row and (rules := GateRules.checked(json.loads(row.rules))).is_of_the_series:
            verdict = series.judge(run, rules)
            if verdict.verdict == FAIL != row.verdict:
                warn(f"With these labels the gate fails. {verdict.reason}")

    try:
        changing(run, renew)
    except NotComparable as error:
        warn(f"There is no verdict: {error}")


def estimate(run: StoredRun, against: str | None) -> ShareEstimate:
    run_id = run.record.run_id
    if (labels := labels_of(run)) is None:
        raise InputError(
            f'"{run_id}" has no labels. Pass --labels, or --judge. {_DRAW.format(run_id)}'
        )
    if against is None:
        return estimate_of(run, labels, None)
    nights = Series(run.tables, run.record.series).labelled_side(run, against)
    if not (changes := share_changes(run, nights)):
        raise InputError(
            f'"{against}" has no labels like those of "{run_id}": people\'s, or one judge\'s. '
            "Run `bertscore estimate` on it first."
        )
    by_people = next((change for change in changes if change.source == labels.source), None)
    return estimate_of(
        run, labels if by_people else RunLabels(judge=labels.judge), by_people or changes[0]
    )


def estimate_of(run: StoredRun, labels: RunLabels, changes: ShareChanges | None) -> ShareEstimate:
    def with_change(share: Share) -> Share:
        if not (change := changes and changes.slices.get(Slice(share.dimension, share.keys))):
            return share
        interval = max(-1.0, change.worst.interval[0]), min(1.0, change.best.interval[1])
        return replace(share, change=change.current - change.earlier, change_interval=interval)

    whole, *_ = shares = [with_change(share) for share in labels.shares()]
    check, late = labels.judge_check(), labels.deciding.slices[WHOLE_RUN].late
    notes = []
    if not labels.people:
        notes.append("This is what that judge would say of all rows. People's labels correct it.")
    if check and check.agreement is not None:
        notes.append(
            f"{check.model} agrees with people on {check.agreement:.0%} of the "
            f"{check.rows_with_people:,} rows that both labelled."
        )
    if check and check.problems and not labels.people:
        causes = "; ".join(f"{cause} ({count:,})" for cause, count in check.problems.items())
        notes.append(f"The interval allows for the rows that it gave no label: {causes}.")
    if late:
        notes.append(f"The interval allows for the {late:.0%} of rows that came after the labels.")
    if not run.only and (unscored := run.record.rows - whole.rows):
        notes.append(f"Rows without a score are no part of the share: {unscored:,}.")
    return ShareEstimate(
        whole.share,
        whole.interval,
        shares,
        run.record.run_id,
        labels.source,
        not labels.people,
        whole.labels,
        labels.more_labels(),
        check,
        changes.against if changes else None,
        whole.change,
        whole.change_interval,
        notes,
    )
