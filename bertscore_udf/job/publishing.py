"""What follows a complete run: its verdict, the report, the alert and MLflow."""

import json
import socket
from pathlib import Path

from bertscore_udf.config import RunSettings, with_date
from bertscore_udf.errors import InputError, warn
from bertscore_udf.mlflow import log_run
from bertscore_udf.report.alerts.errors import ErrorAlerts
from bertscore_udf.report.alerts.sending import has_urls
from bertscore_udf.runs import Run
from bertscore_udf.spark.deployment import driver_is_in_a_container
from bertscore_udf.store.tables import Tables
from bertscore_udf.store.verdicts import load_verdicts


def publish(tables: Tables, run: Run, settings: RunSettings, is_gated: bool) -> None:
    is_judged, earlier = False, None
    if settings.update or settings.overwrite:  # its verdict is renewed, under the same rules
        earlier = load_verdicts(tables, run.record.series).get(run.run_id)
    rules = json.loads(earlier.rules) if earlier and not is_gated else {}
    # A report shows a verdict too, so the next night must know of it.
    if is_gated or earlier or settings.report or has_urls(settings.notify):
        try:
            is_judged = bool(run.gate(**rules))
        except InputError as error:  # the scores are stored, and the report says why
            warn(f"There is no verdict: {error}")
            subject = settings.output, run.record.series, run.run_id
            ErrorAlerts(settings.notify, *subject, tables.spark).send(error)
    report = run.report(with_date(settings.report, run.record.date)) if settings.report else None
    if is_judged:
        run.notify(*settings.notify, report=report and _as_others_find_it(tables, report))
    if settings.mlflow_experiment:
        log_run(run, settings.mlflow_experiment)


def _as_others_find_it(tables: Tables, report: Path | str) -> str:
    if isinstance(report, str):
        return report
    host = f" on {socket.gethostname()}" if driver_is_in_a_container(tables.spark) else ""
    return f"{report.resolve()}{host}"
