"""The alert for a run that has no verdict. The series' next verdict closes its incident."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bertscore_udf.errors import InputError, RunError
from bertscore_udf.gate.stored_series import Series
from bertscore_udf.report.alerts import sending
from bertscore_udf.report.alerts.verdicts import note_error
from bertscore_udf.store.runs import Runs
from bertscore_udf.store.tables import Tables

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


@dataclass(frozen=True)
class ErrorAlerts:
    """As a context, it sends whatever error leaves it."""

    urls: Sequence[str]
    output: str | None
    series: str | None  # None for the stored run's
    run_id: str | None
    spark: "SparkSession | None" = None

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, Exception):
            self.send(error)

    def send(self, error: Exception) -> None:
        if not sending.has_urls(self.urls):
            return
        incident = sending.digest("error", str(self.output), str(self.series or self.run_id))
        title = f"BERTScore: no verdict for {self.run_id or self.series}"
        alert = sending.Alert(title, _lines(error), True, incident)
        if (notified_urls := sending.send(self.urls, lambda url: alert)) and self.output:
            with suppress(Exception):  # the tables may be what failed
                tables = Tables(self.spark, self.output)
                series = self.series or Runs(tables).get(str(self.run_id)).series
                note_error(Series(tables, series), notified_urls, incident)


def _lines(error: Exception) -> list[str]:
    # Only our own RunError is known to quote no row.
    cause = str(error) if isinstance(error, RunError) else "The job's log has the cause."
    is_refused = isinstance(error, InputError)
    what = "was refused: bad input or settings" if is_refused else "ended in an error"
    return [f"The run {what}.", sending.as_text(cause)]
