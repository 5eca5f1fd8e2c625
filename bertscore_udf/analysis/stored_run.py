"""Feeds a stored run's tables to the analyses, and remembers their answers."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from bertscore_udf.analysis.common_scale import on_common_scale
from bertscore_udf.analysis.edits import without_edited
from bertscore_udf.analysis.measures import MEASURED, as_scores, with_measured
from bertscore_udf.analysis.only import is_of, own_slices, require_rows
from bertscore_udf.analysis.slicing import by_slice, with_kept_as_slices
from bertscore_udf.analysis.summary import summarise
from bertscore_udf.analysis.sums import against_one_value, sum_nights
from bertscore_udf.analysis.trend import find_trend
from bertscore_udf.analysis.views import slice_views
from bertscore_udf.analysis.weights import Weights
from bertscore_udf.config import CORRECT, PREVIOUS, GateRules
from bertscore_udf.errors import InputError, NotComparable, listing
from bertscore_udf.gate.series import AcceptedNight, Night
from bertscore_udf.labels.inference import Labelled
from bertscore_udf.metric.baseline import languages_that_differ
from bertscore_udf.signals.base import Measure
from bertscore_udf.stats.comparison import Comparison, change_of
from bertscore_udf.stats.slices import WHOLE_RUN, Only, Slice
from bertscore_udf.stats.sums import RunSums
from bertscore_udf.stats.views import LANGUAGES_DIFFER, SliceView, Trend
from bertscore_udf.store.delta import Tables
from bertscore_udf.store.record import RunRecord, comparable_measure, plain_form
from bertscore_udf.store.runs import Runs
from bertscore_udf.store.schemas import SCORES, SLICES, Table
from bertscore_udf.store.statistics import load_threshold
from bertscore_udf.store.verdicts import load_verdicts


class OnOneScale(NamedTuple):
    measure: Measure  # the form that can be compared
    records: list[RunRecord]  # of all rows below, this run's first
    nights: list[DataFrame]  # this run's scores, and each earlier night's
    notes: list[str]
    edited_rows: int  # set apart, as their golden answers changed


class StoredRun:
    def __init__(
        self, tables: Tables, record: RunRecord, rules: GateRules, only: Only | None = None
    ) -> None:
        """With `only`, every run's rows are narrowed to one value of one column."""
        self.only = only
        self.tables, self.runs, self.record, self.rules = tables, Runs(tables), record, rules
        self.config = record.config
        self._views: dict[str, list[SliceView]] = {}
        self._sums: dict[object, RunSums] = {}
        self.known: dict[str, RunRecord] = {}  # other runs, as they were last read
        self.labelled: dict[object, Labelled | None] = {}  # likewise, labels with their scores

    @property
    def night(self) -> Night:
        return Night(self.record.run_id, self.record.edition)

    @property
    def metric(self) -> str:
        return self.rules.metric or self.record.metric

    @property
    def weights(self) -> Weights:
        return Weights.of([self.record])

    def sibling(self, record: RunRecord, only: Only | None = None) -> "StoredRun":
        other = StoredRun(self.tables, record, self.rules, only)
        other.runs, other.known = self.runs, self.known  # with the rows that it holds
        other.labelled = self.labelled
        return other

    def narrowed(self, only: str | None) -> "StoredRun":
        if only is None:
            return self
        require_rows(team := Only.parse(only), self.record, self.read(SCORES))
        return self.sibling(self.record, team)

    def read(self, table: Table, *records: RunRecord) -> DataFrame:
        records = records or (self.record,)
        if table is SLICES and self.only:
            return self.summarise(records[0])
        rows = self.runs.rows(table, *records)
        if table is SCORES:
            own = records[0].config.slice_columns
            rows = with_kept_as_slices(rows, [n for n in self.record.slice_columns if n not in own])
        return rows.where(is_of(self.only)) if self.only else rows

    def summarise(self, record: RunRecord) -> DataFrame:
        """What `slices` would hold, by this run's dimensions."""
        threshold = record.config.threshold
        rule = load_threshold(self.tables, threshold).rule_for(record) if threshold else None
        return summarise(self.read(SCORES, record), self.record.dimensions, record, rule)

    def earlier(self) -> list[RunRecord]:
        return self.runs.before(self.record.series, self.record.date, self.record.started_at)

    def other(self, against: str) -> list[AcceptedNight]:
        records = self.earlier()[-1:] if against == PREVIOUS else [self.runs.complete(against)]
        self.known |= {each.run_id: each for each in records}
        return [AcceptedNight(Night(each.run_id, each.edition)) for each in records]

    def measured(self, measure: Measure, record: RunRecord | None = None) -> DataFrame:
        return with_measured(self.read(SCORES, record or self.record), measure)

    def views(self, name: str) -> list[SliceView]:
        if name not in self._views:
            scores, dimensions = self.measured(self.record.measure(name)), self.record.dimensions
            self._views[name] = [
                replace(view, against_rest=None, against_rest_interval=None)
                if self.record.is_of_languages(view.dimension)
                else view
                for view in slice_views(scores, dimensions, self.weights)
            ]
        return self._views[name]

    def sums(
        self,
        earlier: Sequence[AcceptedNight],
        name: str,
        is_watched: bool = False,
        questions: Collection[str] = (),
    ) -> RunSums:
        """Against those of the earlier nights that measured it alike. There must be one."""
        if (key := (*earlier, name, is_watched, *questions)) not in self._sums:
            self._sums[key] = self._sum(earlier, name, is_watched, questions)
        sums = self._sums[key]
        whole = sums.slices.get(WHOLE_RUN)
        if is_watched and earlier and not (whole and whole.current.scored and whole.earlier.scored):
            run = sums.against if whole and whole.current.scored else sums.run_id
            raise NotComparable(f'{name} cannot be watched: no row of "{run}" has a value.')
        return sums

    def can_watch(self, earlier: Sequence[AcceptedNight], name: str) -> bool:
        with suppress(NotComparable):
            return bool(self.sums(earlier, name, is_watched=True))
        return False

    def compare_values(
        self, by: str, against: str | None, name: str, with_f1: bool = False
    ) -> Comparison:
        names = [each.strip() for each in by.split(",")]
        if not set(names) <= set(self.record.slice_columns):
            has = listing(self.record.slice_columns) or "no slices"
            raise InputError(
                f'The run is not sliced by "{by}". It has: {has}. '
                f"Score it with --slice {by}, or add a kept column with `bertscore slices --add`."
            )
        measure = self.record.measure(name)
        scores = self.measured(measure)
        views = slice_views(scores, [names], self.weights)[1:]
        chosen = [view for view in views if against in (None, view.value) and view.mean is not None]
        if not chosen or len(views) < 2:
            values = listing(view.value for view in views)
            raise InputError(
                f'"{by}" needs two values with scores, and --against one of them. It has: {values}.'
            )
        best = (min if measure.lower_is_better else max)(chosen, key=lambda view: view.mean or 0)
        nights = against_one_value(scores, Slice(best.dimension, best.keys))
        weights = replace(self.weights, rows=self.weights.rows + best.rows * len(views))
        sums = sum_nights(nights, weights).values()
        changes = [change_of(each, measure.lower_is_better) for each in sums]
        note = None if against else f"Each is compared with the one whose mean {name} is best."
        if self.record.is_of_languages(",".join(names)):
            note = f"{LANGUAGES_DIFFER} {note or ''}".strip()
        f1 = (
            self.compare_values(by, best.value, "f1")
            if with_f1 and name != "f1" and best.value
            else None
        )
        return Comparison(self.record.run_id, str(best.value), name, note, changes, f1=f1)

    def trend(self, name: str | None, last: int, min_effect: float) -> Trend:
        if last < 1:
            raise InputError(f"--last is {last}. It must be 1 or more.")
        runs = [*self.earlier(), self.record][-last:]
        slices = self.runs.rows(SLICES, *runs)
        slices = own_slices(self.only, slices) if self.only else slices
        verdicts = {} if self.only else load_verdicts(self.tables, self.record.series)
        trend = find_trend(runs, slices, name or self.record.metric, min_effect)
        if not name and trend.metric == CORRECT:
            trend = replace(trend, f1=find_trend(runs, slices, "f1", min_effect))
        nights = [
            replace(
                night,
                verdict="fail" if own.failing_since else own.verdict,
                is_accepted=own.accepted_at is not None,
            )
            if (own := verdicts.get(night.run_id)) and own.generation == run.edition
            else night
            for night, run in zip(trend.nights, runs, strict=True)
        ]
        return replace(trend, nights=nights)

    def on_one_scale(self, earlier: Sequence[AcceptedNight], name: str) -> OnOneScale:
        earlier = self._comparable(earlier, name)
        nights = [night for each in earlier for night in each.nights]
        records = [self.record, *{n.run_id: self.known[n.run_id] for n in nights}.values()]
        forms = {comparable_measure(self.record, other, name).name for other in records}
        measure, notes = self.record.measure(name if forms == {name} else plain_form(name)), []
        if measure.name != name:
            notes.append(
                "The runs do not share a fit to your labels, so the built-in correct is compared."
                if name == CORRECT
                else f"The runs have different IDF tables, so {measure.name} is compared."
            )
        baselines = [each.scorer_baselines for each in records]
        is_rescaled = measure.kind == "score" and not measure.name.startswith("raw_")
        if languages := languages_that_differ(baselines) if is_rescaled and earlier else []:
            notes.append(
                f"No one baseline holds for {listing(languages, 10)}, "
                "so there raw scores are put on one scale."
            )

        def scores(night: Night) -> DataFrame:
            record = self.record if night == self.night else self.known[night.run_id]
            rows = self.measured(measure, record)
            if night.generation != record.edition:  # the rows that it had before an update
                seen = record.editions.index(night.generation) + 1
                rows = rows.where(~F.col("origin").isin(record.editions[seen:]))
            if len({each.question_kind for each in records}) > 1:
                rows = rows.withColumn("question", F.col("reference_hash"))
            if languages:
                value = on_common_scale(measure.name, record.scorer_baselines, baselines)
                rows = rows.withColumn(MEASURED, value)
            return rows

        def with_teams(accepted: AcceptedNight) -> DataFrame:
            rows = scores(accepted.night)
            for team, night in accepted.teams:
                rows = rows.where(~is_of(team)).unionByName(scores(night).where(is_of(team)))
            return rows

        frames, edited = [scores(self.night), *map(with_teams, earlier)], 0
        is_by_key = len({each.question_kind for each in records}) == 1
        if is_by_key and len({each.golden_fingerprint for each in records} - {None}) > 1:
            frames, edited = without_edited(frames)
        return OnOneScale(measure, records, frames, notes, edited)

    def _comparable(self, earlier: Sequence[AcceptedNight], name: str) -> list[AcceptedNight]:
        if name not in self.record.measures:
            raise NotComparable(f'The run "{self.record.run_id}" has no values of {name}.')
        found, of_one_fit, refusal = [], [], None
        for each in earlier:
            try:
                others = (self.known[night.run_id] for night in each.nights)
                forms = {comparable_measure(self.record, own, name).name for own in others}
                found.append(each)
                of_one_fit += [each] * (forms == {CORRECT})
            except NotComparable as error:
                refusal = error
        if refusal and not found:
            raise refusal
        return of_one_fit or found

    def _sum(
        self,
        earlier: Sequence[AcceptedNight],
        name: str,
        is_watched: bool,
        questions: Collection[str],
    ) -> RunSums:
        def shared(accepted: AcceptedNight) -> list[tuple[str, ...]]:
            own = [self.known[night.run_id] for night in accepted.nights]
            return [d for d in self.record.dimensions if all(r.can_slice_by(d) for r in own)]

        # A dimension that only some earlier nights lack is still compared, with the others.
        earlier = self._comparable(earlier, name)
        dimensions = max(map(shared, reversed(earlier)), key=len, default=self.record.dimensions)
        earlier = [each for each in earlier if {*dimensions} <= {*shared(each)}]
        measure, records, nights, notes, edited = self.on_one_scale(earlier, name)
        against = ", ".join(each.night.run_id for each in earlier)
        if lacking := [",".join(each) for each in self.record.dimensions if each not in dimensions]:
            notes.append(f"{against} is not sliced by {listing(lacking)}.")
        if not earlier:
            notes.append(
                f'No earlier run of the series "{self.record.series}" is accepted, so there is '
                "nothing to compare this one with."
                if self.earlier()
                else f'This is the first run of the series "{self.record.series}": '
                "there is nothing to compare it with."
            )
        if is_watched and measure.kind != "score":
            nights = [as_scores(each, measure) for each in nights]
        sliced = [by_slice(each, dimensions) for each in nights]
        slices = sum_nights(sliced, Weights.of(records), questions)
        note = " ".join(notes) or None
        return RunSums(
            self.record.run_id, against or None, measure, slices, note, is_watched, edited
        )
