"""Feeds a stored run's tables to the analyses, and remembers their answers."""

from typing import Any

from pyspark.sql import DataFrame

from bertscore_udf.analysis.compare import compare_runs, compare_values, split_change
from bertscore_udf.analysis.gate import Comparison, Decision, decide
from bertscore_udf.analysis.slicing import Slice
from bertscore_udf.analysis.trend import Trend, find_trend
from bertscore_udf.analysis.views import SliceView, slice_views
from bertscore_udf.config import PREVIOUS, GateRules
from bertscore_udf.errors import InputError, listing
from bertscore_udf.record import RunRecord, comparable_column
from bertscore_udf.storage.delta import Tables
from bertscore_udf.storage.runs import Runs
from bertscore_udf.storage.schemas import SCORES, SLICES, Table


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

    def column_against(self, other: RunRecord, measure: str) -> str:
        return comparable_column(self.record, other, measure, f'"{other.run_id}"')

    def views(self, column: str) -> list[SliceView]:
        if column not in self._views:
            scores, dimensions = self.read(SCORES), self.config.dimensions
            self._views[column] = slice_views(scores, dimensions, column, self.record.rows)
        return self._views[column]

    def compare(self, against: str, measure: str) -> Comparison:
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
        scores = self.read(SCORES)
        views = slice_views(scores, [names], measure, self.record.rows)[1:]
        chosen = [view for view in views if against in (None, view.value) and view.mean is not None]
        if not chosen or len(views) < 2:
            values = listing(view.value for view in views)
            raise InputError(
                f'"{by}" needs two values with scores, and --against one of them. It has: {values}.'
            )
        best = max(chosen, key=lambda view: view.mean or 0)
        changes = compare_values(
            scores, names, Slice(best.dimension, best.keys), measure, self.record.rows
        )
        note = (
            None if against else f"Each is compared with the one whose mean {measure} is highest."
        )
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
        column, notes = self.column_against(other, measure), []
        if column != measure:
            notes.append(
                f"The runs have different IDF tables, so {column}, without IDF, is compared."
            )
        theirs = set(other.config.slice_columns)
        shared = [names for names in self.config.dimensions if set(names) <= theirs]
        if lacking := [",".join(names) for names in self.config.dimensions if names not in shared]:
            notes.append(f"{other.run_id} is not sliced by {listing(lacking)}.")
        rows = self.record.rows + other.rows
        changes = compare_runs(self.read(SCORES), self.read(SCORES, other), shared, column, rows)
        note = " ".join(notes) or None
        return Comparison(
            self.record.run_id, other.run_id, column, note, changes, split_change(changes)
        )
