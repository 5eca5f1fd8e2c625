"""The handle on a complete run. Each command that reads a run is one of its methods."""

import os
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from pyspark.sql import DataFrame, SparkSession

from bertscore_udf.analysis.calibration import Calibration
from bertscore_udf.analysis.gate import Comparison, Decision
from bertscore_udf.analysis.selection import Kind
from bertscore_udf.analysis.trend import Trend
from bertscore_udf.analysis.views import SliceView
from bertscore_udf.config import PREVIOUS, GateRules
from bertscore_udf.record import RunRecord
from bertscore_udf.report.files import write_text
from bertscore_udf.report.page import render_report
from bertscore_udf.results import labelling, morning
from bertscore_udf.results.decisions import StoredRun
from bertscore_udf.results.explaining import explain_row
from bertscore_udf.spark.session import get_session
from bertscore_udf.storage.delta import Tables
from bertscore_udf.storage.locations import output_is_schema
from bertscore_udf.storage.runs import Runs
from bertscore_udf.storage.schemas import PAIRS, SCORES, SLICES

if TYPE_CHECKING:
    from bertscore_udf.metric.explanation import Explanation

PathLike = str | os.PathLike[str]


class Run:
    def __init__(self, tables: Tables, record: RunRecord, rules: GateRules | None = None) -> None:
        self._stored = StoredRun(tables, record, rules or record.config.gate or GateRules())
        self.run_id, self.output, self.record = record.run_id, tables.home, record

    @property
    def scores(self) -> DataFrame:
        return self._stored.read(SCORES)

    @property
    def slices(self) -> DataFrame:
        return self._stored.read(SLICES)

    @property
    def pairs(self) -> DataFrame:
        return self._stored.read(PAIRS)

    def views(self, metric: str = "f1") -> list[SliceView]:
        """Each slice's centre, low tail, precision against recall, and gap to the other rows."""
        return self._stored.views(GateRules.checked({"metric": metric}).metric)

    def compare(
        self, against: str | None = None, *, by: str | None = None, metric: str = "f1"
    ) -> Comparison:
        """With another run; or, with `by`, each value of that slice with one of them (the best)."""
        measure = GateRules.checked({"metric": metric}).metric
        if by is not None:
            return self._stored.compare_values(by, against, measure)
        return self._stored.compare(against or PREVIOUS, measure)

    def gate(self, against: str | None = None, **rules: Any) -> Decision:
        """Takes the keys of the config's `gate` section. Those left out are the run's own."""
        return self._stored.gate(against=against, **rules)

    def trend(self, *, metric: str = "f1", last: int = 30, min_effect: float = 0.01) -> Trend:
        """The run's series, up to this run."""
        return self._stored.trend(GateRules.checked({"metric": metric}).metric, last, min_effect)

    def report(self, out: PathLike, *, against: str | None = None, text: bool = True) -> Path:
        """Writes the page, or a short Markdown summary where `out` ends in .md."""
        markdown = os.fspath(out).lower().endswith(".md")
        content = morning.gather(self._stored, against, text and not markdown)
        return write_text(out, render_report(content, markdown))

    def review(
        self,
        out: PathLike | None = None,
        *,
        kind: Kind = "worst",
        rows: int = 100,
        against: str = PREVIOUS,
    ) -> pd.DataFrame:
        """Rows to label, spread over the slices. `out` is a .csv or .xlsx file."""
        return labelling.review(self._stored, out, kind, rows, against)

    def calibrate(
        self,
        labels: PathLike | DataFrame,
        *,
        label_column: str = "label",
        id_column: str = "id",
        metric: str = "f1",
        false_accept_cost: float = 1.0,
    ) -> Calibration:
        """Finds and stores the threshold with the least cost. A false reject costs 1."""
        measure = GateRules.checked({"metric": metric}).metric
        return labelling.calibrate(
            self._stored, labels, id_column, label_column, measure, false_accept_cost
        )

    def explain(
        self, id: str, *, device: str | None = None, trust_remote_code: bool = False
    ) -> "Explanation":
        """Scores one stored row again, here, with the run's own scorer."""
        return explain_row(self._stored, str(id), device, trust_remote_code)

    def __repr__(self) -> str:
        return f"Run({self.run_id!r}, output={self.output!r}, rows={self.record.rows})"

    def _repr_html_(self) -> str:
        """In a frame, so that the page's styles and the notebook's leave each other alone."""
        page = escape(render_report(morning.gather(self._stored, None, text=True), markdown=False))
        style = "width:100%;height:900px;border:0"
        return f'<iframe title="Report" srcdoc="{page}" style="{style}"></iframe>'


def open_tables(output: PathLike, spark: SparkSession | None = None) -> Tables:
    name = os.fspath(output)
    return Tables(get_session(spark, catalog=output_is_schema(name)), name)


def open_run(output: PathLike, run_id: str, *, spark: SparkSession | None = None) -> Run:
    tables = open_tables(output, spark)
    return Run(tables, Runs(tables).complete(run_id))
