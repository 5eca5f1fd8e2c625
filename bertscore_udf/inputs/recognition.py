"""Tells from a few rows which flags would read a log."""

import json
import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from bertscore_udf.config import InputSettings
from bertscore_udf.inputs.log_formats import SIBLINGS, unwrap
from bertscore_udf.inputs.logs import open_source
from bertscore_udf.inputs.paths import ABSENT, WHOLE_ROW, as_text, decoded, is_nested, lookup
from bertscore_udf.inputs.request import Request, Wanted
from bertscore_udf.metric.statuses import ERROR, MALFORMED

_ROWS = 50
_LONGEST_ROW = 100_000  # characters
_PARTS_OF_A_RESPONSE = ("output", "message", "content", "choices")
_KNOWN_PATHS = {
    "candidate_column": ("filtered_resps.0", "messages.-1.content"),
    "id_column": (
        "databricks_request_id",
        "request_id",
        "custom_id",
        "requestId",
        "trace_id",
        "doc_id",
    ),
    "time_column": ("timestamp_ms", "request_time", "event_time", "timestamp"),
    "prompt_column": ("request.messages.-1.content",),
    "reference_column": ("target", "expectations.expected_response"),
}
_KNOWN_KEYS = ("request.metadata.question_id", "question_id", "custom_id")


def suggest_flags(spark: SparkSession, settings: InputSettings) -> list[str]:
    """Empty unless it recognises where the answers are."""
    request = Request(
        {"row": Wanted(WHOLE_ROW, "", "json")},
        None,
        settings.encoding,
        settings.delimiter,
        settings.sheet,
    )
    with open_source(spark, settings, request, None) as source:
        short = source.frame.where(F.length("row") <= _LONGEST_ROW)
        rows = [decoded(row[0]) for row in short.select("row").head(_ROWS)]

    def first_found(paths: Sequence[str]) -> str | None:
        return next((p for p in paths if any(lookup(row, p) is not ABSENT for row in rows)), None)

    found = {key: first_found(paths) for key, paths in _KNOWN_PATHS.items()}
    if body := _response_column(spark, rows):
        found |= {"candidate_column": None if body == WHOLE_ROW else body, "log_format": "auto"}
    elif not found["candidate_column"]:
        return []
    ids = [as_text(lookup(row, found["id_column"] or "id")) for row in rows]
    if found["time_column"] and len(set(filter(None, ids))) < len(list(filter(None, ids))):
        found["duplicates"] = "last"
    if not (
        found["reference_column"]
        or first_found(["reference", "references", settings.reference_column])
    ):
        found |= {"reference_table": "GOLDEN", "reference_key": first_found(_KNOWN_KEYS) or "KEY"}
    return [
        f"--{key.replace('_', '-')} {shlex.quote(value)}"
        for key, value in found.items()
        if value and key not in settings.model_fields_set
    ]


def _response_column(spark: SparkSession, rows: Sequence[Any]) -> str | None:
    def bodies(row: dict[str, Any]) -> Iterator[dict[str, str | None]]:
        yield {"name": WHOLE_ROW, "candidate": as_text(row)}
        for name, value in row.items():
            value = decoded(value) if isinstance(value, str) else value
            if is_nested(value) and name not in _PARTS_OF_A_RESPONSE and "request" not in name:
                yield {"name": name, "candidate": as_text(value)}

    listed = json.dumps([body for row in rows if isinstance(row, dict) for body in bodies(row)])
    fields = ",".join(f"{name}:string" for name in ("name", "candidate", *SIBLINGS.values()))
    frame = spark.range(0, 1, 1, 1).select(
        F.inline(F.from_json(F.lit(listed), f"array<struct<{fields}>>"))
    )
    is_odd = F.coalesce(F.col("log_outcome").isin(MALFORMED, ERROR), F.lit(False))
    counts = unwrap(frame, "auto").select("name", is_odd).collect()
    names = [name for name, odd in counts if not odd]
    # A column wins over the whole row, which holds it.
    best = max(
        sorted(set(names), key=lambda name: (name == WHOLE_ROW, name)),
        key=names.count,
        default=None,
    )
    return best if best and names.count(best) > len(rows) / 4 else None
