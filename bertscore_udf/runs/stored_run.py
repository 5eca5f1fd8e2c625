"""Feeds a stored run's tables to the analyses, and remembers their answers."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from pyspark.sql import DataFrame

from bertscore_udf.aggregates.common_scale import languages_that_differ, on_common_scale
from bertscore_udf.aggregates.measures import MEASURED, as_scores, with_measured
from bertscore_udf.aggregates.only import Only
from bertscore_udf.aggregates.slicing import with_kept_as_slices
from bertscore_udf.aggregates.summary import summarise
from bertscore_udf.aggregates.sums import compare_runs, compare_values
from bertscore_udf.aggregates.trend import find_trend
from bertscore_udf.aggregates.views import slice_views
from bertscore_udf.config import PREVIOUS, GateRules
from bertscore_udf.errors import InputError, listing
from bertscore_udf.record import RunRecord, comparable_measure, plain_form
from bertscore_udf.signals.base import Measure
from bertscore_udf.stats.comparison import Change, Comparison, split_change
from bertscore_udf.stats.slices import Slice
from bertscore_udf.stats.views import SliceView, Trend
from bertscore_udf.tables.delta import Tables
from bertscore_udf.tables.runs import Runs
from bertscore_udf.tables.schemas import SCORES, SLICES, Table
from bertscore_udf.tables.statistics import load_threshold
from bertscore_udf.tables.verdicts import load_verdicts


class CannotWatch(InputError):
    pass


class StoredRun:
    def __init__(
        self, tables: Tables, record: RunRecord, rules: GateRules, only: Only | None = None
    ) -> None:
        """With `only`, every run's rows are narrowed to one value of one column."""
        self.only = only
        self.tables, self.runs, self.record, self.rules = tables, Runs(tables), record, rules
        self.config = record.config
        self._views: dict[str, list[SliceView]] = {}
        self._comparisons: dict[tuple[str, ...], Comparison] = {}

    def narrowed(self, only: str | None) -> "StoredRun":
        if only is None:
            return self
        team = Only.checked(only, self.record, self.read(SCORES))
        narrow = StoredRun(self.tables, self.record, self.rules, team)
        narrow.runs = self.runs  # with the rows that it holds
        return narrow

    def read(self, table: Table, *records: RunRecord) -> DataFrame:
        records = records or (self.record,)
        if table is SLICES and self.only:
            return self.summarise(records[0])
        rows = self.runs.rows(table, *records)
        if table is SCORES:
            own = records[0].config.slice_columns
            rows = with_kept_as_slices(rows, [n for n in self.record.slice_columns if n not in own])
        return rows.where(self.only.condition) if self.only else rows

    def summarise(self, record: RunRecord) -> DataFrame:
        """What `slices` would hold, by this run's dimensions."""
        threshold = record.config.threshold
        rule = load_threshold(self.tables, threshold).rule_for(record) if threshold else None
        scores = self.read(SCORES, record)
        return summarise(
            scores,
            self.record.dimensions,
            record.stored_rows,
            record.signals,
            rule,
            record.is_sample,
        )

    def earlier(self) -> list[RunRecord]:
        return self.runs.before(self.record.series, self.record.date, self.record.started_at)

    def other(self, against: str) -> RunRecord | None:
        return (
            next(reversed(self.earlier()), None)
            if against == PREVIOUS
            else self.runs.complete(against)
        )

    def measured(self, measure: Measure, record: RunRecord | None = None) -> DataFrame:
        return with_measured(self.read(SCORES, record or self.record), measure)

    def views(self, name: str) -> list[SliceView]:
        if name not in self._views:
            scores, dimensions = self.measured(self.record.measure(name)), self.record.dimensions
            self._views[name] = slice_views(
                scores, dimensions, MEASURED, self.record.stored_rows, self.record.is_sample
            )
        return self._views[name]

    def compare(self, others: Sequence[RunRecord], name: str) -> Comparison:
        """With the other runs taken together."""
        self.record.measure(name)  # refuses an unknown name, also on a first run
        if not others:
            note = (
                f'This is the first run of the series "{self.record.series}": '
                "there is nothing to compare it with."
            )
            return Comparison(self.record.run_id, None, name, note)
        key = (name, *(other.generation for other in others))
        if key not in self._comparisons:
            self._comparisons[key] = self._compare(others, name)
        return self._comparisons[key]

    def watch(self, name: str, others: Sequence[RunRecord]) -> Comparison:
        """Against those of the other runs that measured it alike. There must be one."""
        if name not in self.record.measures:
            has = listing(self.record.measures)
            raise CannotWatch(
                f'The run "{self.record.run_id}" has no signal or flag called "{name}" to watch. '
                f"It has: {has}."
            )
        measure = self.record.measure(name)
        alike = comparable(self.record, others, name)
        if others and not alike:
            try:
                comparable_measure(self.record, others[-1], name)
            except InputError as error:
                raise CannotWatch(f"{name} cannot be watched. {error}") from None
        if not alike:
            return Comparison(self.record.run_id, None, name)
        key = ("watch", name, *(other.generation for other in alike))
        if key not in self._comparisons:
            self._comparisons[key] = self._compare(alike, measure.name, is_watched=True)
        whole = self._comparisons[key].slices[:1]
        if not (whole and whole[0].ours.scored and whole[0].theirs.scored):
            run = alike[-1] if whole and whole[0].ours.scored else self.record
            raise CannotWatch(f'{name} cannot be watched: no row of "{run.run_id}" has a value.')
        return self._comparisons[key]

    def compare_values(self, by: str, against: str | None, measure: str) -> Comparison:
        names = [name.strip() for name in by.split(",")]
        if not set(names) <= set(self.record.slice_columns):
            has = listing(self.record.slice_columns) or "no slices"
            raise InputError(
                f'The run is not sliced by "{by}". It has: {has}. '
                f"Score it with --slice {by}, or add a kept column with `bertscore slices --add`."
            )
        wanted = self.record.measure(measure)
        scores = self.measured(wanted)
        views = slice_views(
            scores, [names], MEASURED, self.record.stored_rows, self.record.is_sample
        )[1:]
        chosen = [view for view in views if against in (None, view.value) and view.mean is not None]
        if not chosen or len(views) < 2:
            values = listing(view.value for view in views)
            raise InputError(
                f'"{by}" needs two values with scores, and --against one of them. It has: {values}.'
            )
        best = (min if wanted.lower_is_better else max)(chosen, key=lambda view: view.mean or 0)
        changes = compare_values(
            scores,
            names,
            Slice(best.dimension, best.keys),
            MEASURED,
            self.record.stored_rows,
            self.record.is_sample,
        )
        changes = _oriented(changes, wanted)
        note = None if against else f"Each is compared with the one whose mean {measure} is best."
        return Comparison(self.record.run_id, str(best.value), measure, note, changes)

    def trend(self, measure: str, last: int, min_effect: float) -> Trend:
        if last < 1:
            raise InputError(f"--last is {last}. It must be 1 or more.")
        runs = [*self.earlier(), self.record][-last:]
        slices = self.runs.rows(SLICES, *runs)
        slices = self.only.own_slices(slices) if self.only else slices
        verdicts = {} if self.only else load_verdicts(self.tables, [each.run_id for each in runs])
        trend = find_trend(runs, slices, measure, min_effect)
        nights = [
            replace(night, verdict=own.headline, is_accepted=own.accepted_at is not None)
            if (own := verdicts.get(night.run_id)) and own.generation == run.generation
            else night
            for night, run in zip(trend.nights, runs, strict=True)
        ]
        return replace(trend, nights=nights)

    def on_one_scale(
        self, others: Sequence[RunRecord], name: str
    ) -> tuple[Measure, list[RunRecord], list[DataFrame], list[str]]:
        """The form that can be compared; the other runs; this run's scores and theirs; notes."""
        if self.record.measure(name).signature:  # older nights may lack a signal
            others = comparable(self.record, others, name) or others
        forms = {comparable_measure(self.record, other, name).name for other in others}
        measure, notes = self.record.measure(name if forms == {name} else plain_form(name)), []
        if measure.name != name:
            notes.append(
                f"The runs have different IDF tables, so {measure.name}, without IDF, is compared."
            )
        runs = [self.record, *others]
        frames = [self.measured(measure, run) for run in runs]
        baselines = [run.scorer_baselines for run in runs]
        is_rescaled = measure.kind == "score" and not measure.name.startswith("raw_")
        if is_rescaled and (languages := languages_that_differ(baselines)):
            notes.append(
                f"No one baseline holds for {listing(languages, 10)}, "
                "so there raw scores are put on one scale."
            )
            frames = [
                frame.withColumn(MEASURED, on_common_scale(measure.name, own, baselines))
                for frame, own in zip(frames, baselines, strict=True)
            ]
        return measure, list(others), frames, notes

    def _compare(
        self, others: Sequence[RunRecord], name: str, is_watched: bool = False
    ) -> Comparison:
        # A dimension that only the older runs lack is still compared, with the newer ones.
        ours, latest = self.record.dimensions, others[-1]
        shared = [names for names in ours if latest.can_slice_by(names)]
        others = [each for each in others if all(map(each.can_slice_by, shared))]
        measure, others, frames, notes = self.on_one_scale(others, name)
        if lacking := [",".join(names) for names in ours if names not in shared]:
            notes.append(f"{latest.run_id} is not sliced by {listing(lacking)}.")
        if is_watched and measure.kind != "score":
            frames = [as_scores(frame, measure) for frame in frames]
        rows = sum(run.stored_rows for run in (self.record, *others))
        is_sample = any(run.is_sample for run in (self.record, *others))
        changes, questions = compare_runs(frames[0], frames[1:], shared, MEASURED, rows, is_sample)
        changes = changes if is_watched else _oriented(changes, measure)
        against = ", ".join(each.run_id for each in others)
        note = " ".join(notes) or None
        return Comparison(
            self.record.run_id,
            against,
            measure.name,
            note,
            changes,
            split_change(changes),
            questions,
        )


def comparable(record: RunRecord, others: Sequence[RunRecord], name: str) -> list[RunRecord]:
    found = []
    for other in others:
        with suppress(InputError):
            comparable_measure(record, other, name)
            found.append(other)
    return found


def _oriented(changes: list[Change], measure: Measure) -> list[Change]:
    """Where lower is better, a lower value is the win, and the tests for a drop do not apply."""
    if not measure.lower_is_better:
        return changes
    return [replace(c, wins=c.losses, losses=c.wins, worsening={}) for c in changes]
