"""The alert for a run that has no verdict. The series' next verdict closes its incident."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from pyspark.sql import SparkSession

from bertscore_udf.errors import InputError, RunError
from bertscore_udf.gate.stored_series import Series
from bertscore_udf.report.alerts import sending as alerts
from bertscore_udf.report.alerts.verdicts import note_error
from bertscore_udf.runs import open_tables
from bertscore_udf.store.runs import Runs


@dataclass(frozen=True)
class ErrorAlerts:
    """As a context, it sends whatever error leaves it."""

    urls: Sequence[str]
    output: str | None
    series: str | None  # None for the stored run's
    run_id: str | None
    spark: SparkSession | None = None

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, Exception):
            self.send(error)

    def send(self, error: Exception) -> None:
        if not alerts.has_urls(self.urls):
            return
        incident = alerts.digest("error", str(self.output), str(self.series or self.run_id))
        title = f"BERTScore: no verdict for {self.run_id or self.series}"
        alert = alerts.Alert(title, _lines(error), True, incident)
        if (told := alerts.send(self.urls, lambda url: alert)) and self.output:
            with suppress(Exception):  # the tables may be what failed
                tables = open_tables(self.output, self.spark)
                series = self.series or Runs(tables).get(str(self.run_id)).series
                note_error(Series(tables, series), told, incident)


def _lines(error: Exception) -> list[str]:
    # Only our own RunError is known to quote no row.
    cause = str(error) if isinstance(error, RunError) else "The job's log has the cause."
    is_refused = isinstance(error, InputError)
    what = "was refused: bad input or settings" if is_refused else "ended in an error"
    return [f"The run {what}.", alerts.as_text(cause)]
