"""Compares the values of a slice that answer the same questions, such as several systems."""

from collections.abc import Sequence

import pandas as pd

from bertscore_udf.analysis.measures import VALUE
from bertscore_udf.analysis.quantiles import RunSize
from bertscore_udf.analysis.slicing import slice_keys
from bertscore_udf.analysis.stored_run import StoredRun
from bertscore_udf.analysis.sums import sum_against_one_value
from bertscore_udf.engine.batches import NUMBER, TEXT, Batch, add_totals
from bertscore_udf.engine.dataset import Dataset
from bertscore_udf.errors import InputError, listing
from bertscore_udf.stats.comparison import Comparison, change_of
from bertscore_udf.stats.significance import ALPHA, Moments, mean_of
from bertscore_udf.stats.slices import Slice
from bertscore_udf.stats.views import LANGUAGES_DIFFER, Place, Ranking, SliceView

_MAX_SYSTEMS, _MIN_QUESTIONS = 30, 10
_MIN_SHARED = 0.8  # of the run's questions


def system_column(views: Sequence[SliceView], columns: Sequence[str]) -> str | None:
    """Takes the whole run's view first."""
    enough = max(_MIN_QUESTIONS, _MIN_SHARED * views[0].clusters)
    for column in columns:
        systems = [view for view in views if view.dimension == column]
        complete = sum(view.clusters >= enough for view in systems)
        if complete >= max(2, len(systems) / 2) and len(systems) <= _MAX_SYSTEMS:
            return column
    return None


def rank_systems(scores: Dataset, column: str) -> Ranking:
    """A system ties with the best of those above it that a paired test cannot tell it from."""

    def row_terms(batch: Batch) -> Batch:
        terms = batch.assign(system=slice_keys(batch, [column]), rows=1.0, total=batch[VALUE])
        return terms[batch[VALUE].notna()]

    types = {"question": TEXT, "system": TEXT, "rows": NUMBER, "total": NUMBER}
    questions = scores.map(row_terms, types).sum_by("question", "system").grouped_by("question")
    pairs = questions.summarise(_paired_sums, add_totals).to_dict("index")
    own = {key: sums for (key, other), sums in pairs.items() if key == other}
    means = {key: sums["mean"] / sums["questions"] for key, sums in own.items()}
    places: list[Place] = []
    leader, leaders_rank = None, 0
    for rank, key in enumerate(sorted(means, key=lambda key: (-means[key], key)), start=1):
        sums = pairs.get((leader, key))
        gap = sums and mean_of(Moments(round(sums["questions"]), sums["gap"], sums["squares"]))
        if leader is None or (gap and gap.p_two_sided <= ALPHA):
            leader, leaders_rank = key, rank
        places.append(Place(leaders_rank, Slice.parse(key).value, means[key]))
    return Ranking(column, places)


def compare_values(
    run: StoredRun, by: str, against: str | None, name: str, with_f1: bool = False
) -> Comparison:
    """Each value of the slice `by` against one of them, which by default is the best."""
    record, columns = run.record, [column.strip() for column in by.split(",")]
    if not set(columns) <= set(record.slice_columns):
        has = listing(record.slice_columns) or "no slices"
        raise InputError(
            f'The run is not sliced by "{by}". It has: {has}. '
            f"Score it with --slice {by}, or add a kept column with `bertscore slices --add`."
        )
    measure, views = record.measure(name), run.views_by([columns], name)[1:]
    eligible = [view for view in views if against in (None, view.value) and view.mean is not None]
    if not eligible or len(views) < 2:
        values = listing(view.value for view in views)
        raise InputError(
            f'"{by}" needs two values with scores, and --against one of them. It has: {values}.'
        )
    best = (min if measure.lower_is_better else max)(eligible, key=lambda view: view.mean or 0)
    others = [Slice(view.dimension, view.keys) for view in views if view is not best]
    size = RunSize(record.stored_rows + best.rows * len(views), record.is_sample)
    baseline = Slice(best.dimension, best.keys)
    sums = sum_against_one_value(run.measured(measure), baseline, others, size)
    changes = [change_of(slice_sums, measure.lower_is_better) for slice_sums in sums.values()]
    note = None if against else f"Each is compared with the one whose mean {name} is best."
    if record.is_of_languages(",".join(columns)):
        note = f"{LANGUAGES_DIFFER} {note or ''}".strip()
    has_f1_beside = with_f1 and name != "f1" and best.value
    f1 = compare_values(run, by, best.value, "f1") if has_f1_beside else None
    return Comparison(record.run_id, str(best.value), name, note, changes, f1=f1)


def _paired_sums(questions: Batch) -> pd.DataFrame:
    """For each two systems, sums over the questions that both answered."""
    means = questions[["question", "system"]].assign(mean=questions["total"] / questions["rows"])
    pairs = means.merge(means, on="question", suffixes=("", "_other"))
    gaps = pairs["mean"] - pairs["mean_other"]
    terms = pairs.assign(questions=1.0, gap=gaps, squares=gaps**2)
    return terms.groupby(["system", "system_other"])[["questions", "gap", "squares", "mean"]].sum()
