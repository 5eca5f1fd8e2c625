"""Makes the rows of several nights comparable: one form of the measure, one kind of question."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from bertscore_udf.analysis.edits import without_edited
from bertscore_udf.analysis.measures import VALUE
from bertscore_udf.analysis.nights import AcceptedNight, Night
from bertscore_udf.analysis.slicing import of_team, without_team
from bertscore_udf.config import CORRECT
from bertscore_udf.engine.batches import Batch
from bertscore_udf.engine.dataset import Dataset, FirstOf
from bertscore_udf.errors import NotComparable, listing
from bertscore_udf.metric.baseline import Baselines, common_baseline, languages_that_differ
from bertscore_udf.metric.statuses import OK
from bertscore_udf.signals.base import Measure
from bertscore_udf.store.record import RunRecord, comparable_measure, plain_form


class Sides(NamedTuple):
    measure: Measure  # in the form that can be compared
    records: list[RunRecord]  # of all rows below, the current run's first
    nights: list[Dataset]  # the current run's scores, and each earlier night's
    notes: list[str]
    edited_rows: int  # set apart, as their golden answers changed


def comparable_nights(
    current: RunRecord, earlier: Sequence[AcceptedNight], known: Mapping[str, RunRecord], name: str
) -> list[AcceptedNight]:
    """Those that measured it alike; and of those, the ones with the same fit, if there are any."""
    if name not in current.measures:
        raise NotComparable(f'The run "{current.run_id}" has no values of {name}.')
    comparable, with_same_fit, refusal = [], [], None
    for accepted in earlier:
        others = [known[night.run_id] for night in accepted.nights]
        try:
            forms = {comparable_measure(current, other, name).name for other in others}
        except NotComparable as error:
            refusal = error
            continue
        comparable.append(accepted)
        if forms == {CORRECT}:
            with_same_fit.append(accepted)
    if refusal and not comparable:
        raise refusal
    return with_same_fit or comparable


def common_form(current: RunRecord, others: Sequence[RunRecord], name: str) -> Measure:
    """The measure itself, or its plain form if some run has another IDF table or another fit."""
    forms = {comparable_measure(current, other, name).name for other in others}
    return current.measure(name if forms == {name} else plain_form(name))


def on_one_scale(
    current: RunRecord,
    earlier: Sequence[AcceptedNight],
    known: Mapping[str, RunRecord],
    name: str,
    read: Callable[[Measure, RunRecord], Dataset],
) -> Sides:
    earlier = comparable_nights(current, earlier, known, name)
    run_ids = dict.fromkeys(night.run_id for accepted in earlier for night in accepted.nights)
    records = [current, *(known[run_id] for run_id in run_ids)]
    measure, notes = common_form(current, records, name), []
    if measure.name != name:
        notes.append(
            "The runs do not share a fit to your labels, so the built-in correct is compared."
            if name == CORRECT
            else f"The runs have different IDF tables, so {measure.name} is compared."
        )
    baselines = [record.scorer_baselines for record in records]
    is_rescaled = measure.kind == "score" and not measure.name.startswith("raw_")
    languages = languages_that_differ(baselines) if is_rescaled and earlier else []
    if languages:
        notes.append(
            f"No one baseline holds for {listing(languages, 10)}, "
            "so there raw scores are put on one scale."
        )
    has_one_question_kind = len({record.question_kind for record in records}) == 1

    def scores_of(night: Night, record: RunRecord) -> Dataset:
        rows = read(measure, record)
        if night.version != record.version:  # only the rows that it had before an update
            later = record.version_history[record.version_history.index(night.version) + 1 :]
            rows = rows.filter(lambda batch: ~batch["origin"].isin(later))
        if not has_one_question_kind:
            rows = rows.select(*rows.types, question=FirstOf(["reference_hash", "id"]))
        if languages:
            rows = _on_common_scale(rows, measure.name, record.scorer_baselines, baselines)
        return rows

    def with_teams(accepted: AcceptedNight) -> Dataset:
        rows = scores_of(accepted.night, known[accepted.night.run_id])
        for team, night in accepted.teams:
            theirs = of_team(scores_of(night, known[night.run_id]), team)
            rows = without_team(rows, team).union(theirs)
        return rows

    nights = [scores_of(Night(current.run_id, current.version), current), *map(with_teams, earlier)]
    edited_rows = 0
    golden_tables = {record.golden_fingerprint for record in records} - {None}
    if has_one_question_kind and len(golden_tables) > 1:
        nights, edited_rows = without_edited(nights)
    return Sides(measure, records, nights, notes, edited_rows)


def _on_common_scale(
    scores: Dataset, score: str, baselines: Baselines, of_all_runs: Sequence[Baselines]
) -> Dataset:
    """Whatever baseline each run had for a language. Rescaling is linear, so this is exact."""
    measure = score.removeprefix("plain_")

    def rescaled(batch: Batch) -> dict[str, object]:
        values = batch[score]
        for language in baselines.keys() & languages_that_differ(of_all_runs):
            raw = batch[f"raw_{measure}"]
            if all(run.get(language, True) for run in of_all_runs):
                used = getattr(baselines[language], measure)
                raw = batch[score] * (1 - used) + used
            target = common_baseline(measure, language, of_all_runs)
            common = ((raw - target) / (1 - target)).where(batch["status"] == OK, raw * 0)
            values = values.mask(batch["language"] == language, common)
        return {VALUE: values}

    return scores.with_columns(rescaled)
