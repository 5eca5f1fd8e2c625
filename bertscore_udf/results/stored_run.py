"""Feeds a stored run's tables to the analyses, and remembers their answers."""

from dataclasses import replace
from typing import Any

from pyspark.sql import DataFrame

from bertscore_udf.analysis.compare import Change, compare_runs, compare_values, split_change
from bertscore_udf.analysis.gate import Comparison, Decision, decide
from bertscore_udf.analysis.measures import MEASURED, with_measured
from bertscore_udf.analysis.slicing import Slice
from bertscore_udf.analysis.trend import Trend, find_trend
from bertscore_udf.analysis.views import SliceView, slice_views
from bertscore_udf.config import PREVIOUS, GateRules
from bertscore_udf.errors import InputError, listing
from bertscore_udf.record import RunRecord, comparable_measure
from bertscore_udf.signals.base import Measure
from bertscore_udf.tables.delta import Tables
from bertscore_udf.tables.runs import Runs
from bertscore_udf.tables.schemas import SCORES, SLICES, Table


class StoredRun:
    def __init__(self, tables: Tables, record: RunRecord, rules: GateRules) -> None:
        self.tables, self.runs, self.record, self.rules = tables, Runs(tables), record, rules
        self.config = record.config
        self._views: dict[str, list[SliceView]] = {}
        self._comparisons: dict[tuple[str, str], Comparison] = {}

    def read(self, table: Table, record: RunRecord | None = None) -> DataFrame:
        return self.tables.read(table, run_id=(record or self.record).run_id)

    def other(self, against: str) -> RunRecord | None:
        if against != PREVIOUS:
            return self.runs.complete(against)
        return next(reversed(self.runs.earlier(self.record)), None)

    def measured(self, measure: Measure, record: RunRecord | None = None) -> DataFrame:
        return with_measured(self.read(SCORES, record), measure)

    def views(self, name: str) -> list[SliceView]:
        if name not in self._views:
            scores, dimensions = self.measured(self.record.measure(name)), self.config.dimensions
            self._views[name] = slice_views(scores, dimensions, MEASURED, self.record.rows)
        return self._views[name]

    def compare(self, against: str, measure: str) -> Comparison:
        self.record.measure(measure)  # refuses an unknown name, also on a first run
        if (other := self.other(against)) is None:
            note = (
                f'This is the first run of the series "{self.record.series}": '
                "there is nothing to compare it with."
            )
            return Comparison(self.record.run_id, None, measure, note)
        key = (other.generation, measure)
        if key not in self._comparisons:
            self._comparisons[key] = self._compare(other, measure)
        return self._comparisons[key]

    def compare_values(self, by: str, against: str | None, measure: str) -> Comparison:
        names = [name.strip() for name in by.split(",")]
        if not set(names) <= set(self.config.slice_columns):
            has = listing(self.config.slice_columns) or "no slices"
            raise InputError(
                f'The run is not sliced by "{by}". It has: {has}. Score it with --slice {by}.'
            )
        wanted = self.record.measure(measure)
        scores = self.measured(wanted)
        views = slice_views(scores, [names], MEASURED, self.record.rows)[1:]
        chosen = [view for view in views if against in (None, view.value) and view.mean is not None]
        if not chosen or len(views) < 2:
            values = listing(view.value for view in views)
            raise InputError(
                f'"{by}" needs two values with scores, and --against one of them. It has: {values}.'
            )
        best = (min if wanted.lower_is_better else max)(chosen, key=lambda view: view.mean or 0)
        changes = compare_values(
            scores, names, Slice(best.dimension, best.keys), MEASURED, self.record.rows
        )
        changes = _oriented(changes, wanted)
        note = None if against else f"Each is compared with the one whose mean {measure} is best."
        return Comparison(self.record.run_id, str(best.value), measure, note, changes)

    def gate(self, **overrides: Any) -> Decision:
        given = {key: value for key, value in overrides.items() if value is not None}
        rules = GateRules.checked(self.rules.given() | given)
        return self.decide(self.compare(rules.against, rules.metric), rules)

    def decide(self, comparison: Comparison, rules: GateRules) -> Decision:
        return decide(comparison, rules, self.views(rules.metric) if rules.floors else ())

    def trend(self, measure: str, last: int, min_effect: float) -> Trend:
        if last < 1:
            raise InputError(f"--last is {last}. It must be 1 or more.")
        earlier = self.runs.earlier(self.record)
        return find_trend(
            [*earlier, self.record][-last:], self.tables.read(SLICES), measure, min_effect
        )

    def _compare(self, other: RunRecord, measure: str) -> Comparison:
        compared, notes = comparable_measure(self.record, other, measure), []
        column = compared.name
        if column != measure:
            notes.append(
                f"The runs have different IDF tables, so {column}, without IDF, is compared."
            )
        their_columns = set(other.config.slice_columns)
        shared = [names for names in self.config.dimensions if set(names) <= their_columns]
        if lacking := [",".join(names) for names in self.config.dimensions if names not in shared]:
            notes.append(f"{other.run_id} is not sliced by {listing(lacking)}.")
        rows = self.record.rows + other.rows
        ours, theirs = self.measured(compared), self.measured(compared, other)
        changes = _oriented(compare_runs(ours, theirs, shared, MEASURED, rows), compared)
        note = " ".join(notes) or None
        return Comparison(
            self.record.run_id, other.run_id, column, note, changes, split_change(changes)
        )


def _oriented(changes: list[Change], measure: Measure) -> list[Change]:
    """Where lower is better, a lower value is the win, and the tests for a drop do not apply."""
    if not measure.lower_is_better:
        return changes
    return [replace(c, wins=c.losses, losses=c.wins, worsening={}) for c in changes]
