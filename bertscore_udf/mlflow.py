"""MLflow: a run logged to an experiment, and a scorer for MLflow's own evaluation."""

import hashlib
import json
import re
import tempfile
import threading
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from bertscore_udf.errors import InputError, cause_of, listing, warn
from bertscore_udf.metric.columns import MEASURES

if TYPE_CHECKING:
    from bertscore_udf.runs import Run

__all__ = ["bertscore_metric", "bertscore_scorer", "log_run"]

_MEASURES = ("rows", "f1_mean", "f1_median", "f1_p05", "precision_mean", "recall_mean", "pass_rate")
_SUFFIXES = {"number": "mean", "flag": "rate"}
_MOST_SLICES = 200  # as metrics; slices.json has them all


def log_run(run: "Run", experiment: str) -> str:
    """Logs the settings, the slices' metrics and the report, without texts. Returns MLflow's id.

    Args:
        run: A run from `run` or `open_run`.
        experiment: The experiment's name. It is created if need be.
    """
    import pandas as pd

    from bertscore_udf.analysis.measures import slice_mean

    mlflow = require_mlflow()
    client, record = mlflow.MlflowClient(), run.record
    home = experiment_id(experiment)
    tag = f"tags.`bertscore.generation` = '{record.version}' and attributes.status = 'FINISHED'"
    if logged := client.search_runs([home], tag):
        return str(logged[0].info.run_id)  # the same command again logs nothing twice

    rows = []
    for stored in run._stored.slices():
        row = {name: stored[name] for name in ("dimension", "value", "keys", *_MEASURES)}
        for measure in record.signals:
            row[f"{measure.name}_{_SUFFIXES[measure.kind]}"] = slice_mean(stored, measure)
        rows.append(row)
    slices = pd.DataFrame(rows)
    largest = slices.sort_values("rows", ascending=False, kind="stable").head(_MOST_SLICES)
    metrics = {
        _metric_name(row["dimension"], [*row["keys"]], name): float(row[name])
        for row in largest.to_dict("records")
        for name in slices.columns[3:]
        if row[name] is not None and row[name] == row[name]
    }
    settings = record.config.given() | {"signature": record.signature, "idf_id": record.idf_id}
    tags = {"bertscore.generation": record.version, "bertscore.series": record.series}
    run_id = str(client.create_run(home, tags=tags, run_name=record.run_id).info.run_id)
    client.log_batch(
        run_id,
        metrics=[
            mlflow.entities.Metric(key, value, int(record.started_at.timestamp() * 1e3), 0)
            for key, value in metrics.items()
        ],
        params=[mlflow.entities.Param(key, str(value)[:500]) for key, value in settings.items()],
    )
    with tempfile.TemporaryDirectory() as folder:
        run.report(Path(folder) / "report.html", text=False)
        slices.drop(columns="keys").to_json(Path(folder) / "slices.json", orient="records")
        client.log_artifacts(run_id, folder)
    client.set_terminated(run_id)
    return run_id


def bertscore_scorer(expectation: str = "expected_response", **options: Any) -> Any:
    """Returns a scorer for `mlflow.genai.evaluate(scorers=[...])`.

    Args:
        expectation: The key in a row's `expectations` that holds the reference.
        options: Arguments of `Scorer`.
    """
    from bertscore_udf.scorer import Scorer

    if (mlflow := require_mlflow()).__version__.startswith("2."):
        raise InputError("MLflow 2 has no scorers. Pass bertscore_metric() to mlflow.evaluate.")
    scorer, lock = Scorer(**options), threading.Lock()

    def bertscore(outputs: Any, expectations: dict[str, Any]) -> list[Any]:
        with lock:  # MLflow scores rows in several threads
            row = scorer.score([_answer_in(outputs)], [expectations.get(expectation)]).iloc[0]
        if row["f1"] != row["f1"]:
            cause = (
                "no baseline is published, so pass rescale=False" if row["flags"] else row["status"]
            )
            raise InputError(f"BERTScore has no score for this row: {cause}.")
        return [
            mlflow.entities.Feedback(
                name=f"bertscore_{name}",
                value=float(row[name]),
                metadata={"signature": row["signature"]},
            )
            for name in ("precision", "recall", "f1")
        ]

    return import_module("mlflow.genai.scorers").scorer(bertscore)


def bertscore_metric(measure: str = "f1", **options: Any) -> Any:
    """Returns a metric for `mlflow.evaluate(extra_metrics=[...])`, which MLflow 2 has too.

    Args:
        measure: `f1`, `precision` or `recall`.
        options: Arguments of `Scorer`.
    """
    from bertscore_udf.scorer import Scorer

    if measure not in MEASURES:
        raise InputError(f'measure is "{measure}". It must be one of: {listing(MEASURES)}.')
    require_mlflow()
    metrics, scorer = import_module("mlflow.metrics"), Scorer(**options)

    def bertscore(predictions: Any, targets: Any) -> Any:
        scores = scorer.score(predictions, targets)[measure]
        if unscored := int(scores.isna().sum()):
            warn(f"BERTScore has no score for {unscored:,} of {len(scores):,} rows.")
        totals = {"mean": float(scores.mean()), "unscored": unscored}
        return metrics.MetricValue(scores=scores.tolist(), aggregate_results=totals)

    name = f"bertscore_{measure}"
    return metrics.make_metric(eval_fn=bertscore, greater_is_better=True, name=name)


def _answer_in(outputs: Any) -> Any:
    """A trace's outputs are the whole response: a chat completion, a message or the like."""
    from bertscore_udf.rows.logs.unwrapping import unwrap

    body = outputs.model_dump(mode="json") if hasattr(outputs, "model_dump") else outputs
    if not isinstance(body, (dict, list)):
        return body
    if (text := unwrap(json.dumps(body, default=str)).text) is None:
        raise InputError("BERTScore found no answer in this row's outputs. Return a text.")
    return text


def experiment_id(name: str, is_in_a_container: bool = False) -> str:
    """Creates the experiment if need be."""
    mlflow = require_mlflow()
    if is_in_a_container and (store := _file_of_store(mlflow.get_tracking_uri())):
        if store.is_relative_to(Path.cwd()):
            raise InputError(
                "MLflow's tracking store is a file in the driver's container, and goes when the "
                "job ends. Set MLFLOW_TRACKING_URI for the driver to a tracking server."
            )
        warn(f"MLflow's tracking store {store} is on the driver's own disk, unless that is shared.")
    if mlflow.get_tracking_uri().startswith("databricks") and not name.startswith("/"):
        raise InputError(
            f"On Databricks an experiment's name is a workspace path. Pass /Shared/{name}."
        )
    try:
        client = mlflow.MlflowClient()
        experiment = client.get_experiment_by_name(name)
        if experiment is None:
            return str(client.create_experiment(name))
    except Exception as error:  # each tracking store raises errors of its own classes
        raise InputError(
            f'The MLflow experiment "{name}" cannot be used: {cause_of(error).rstrip(".")}. '
            "Check MLFLOW_TRACKING_URI and its credentials."
        ) from None
    if experiment.lifecycle_stage == "deleted":
        raise InputError(f'The MLflow experiment "{name}" is deleted. Restore it, or name another.')
    return str(experiment.experiment_id)


def _file_of_store(uri: str) -> Path | None:
    path = re.sub(r"^(sqlite:///|file:(//)?)", "", uri)
    return None if ":" in path or path == "databricks" else Path(unquote(path)).resolve()


def require_mlflow() -> Any:
    try:
        return import_module("mlflow")
    except ModuleNotFoundError:
        raise InputError(
            'This needs MLflow. Install the mlflow extra: pip install ".[mlflow]".'
        ) from None


def _metric_name(dimension: str, keys: list[str | None], measure: str) -> str:
    """MLflow takes few characters. A name that may stand for two slices gets a hash."""
    if dimension == "all":
        return measure
    raw_parts = [dimension, "_".join(map(str, keys))]
    parts = [re.sub(r"[^\w -]", "_", part)[:80] for part in raw_parts]
    is_unclear = "None" in keys or (len(keys) > 1 and any("_" in (key or "") for key in keys))
    if is_unclear or parts != [dimension.replace(",", "_"), raw_parts[1]]:
        parts[1] += f"-{hashlib.sha256(repr([dimension, keys]).encode()).hexdigest()[:6]}"
    return "/".join([*parts, measure])
