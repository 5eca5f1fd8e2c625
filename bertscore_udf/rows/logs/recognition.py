"""Tells from a few rows which flags would read a log."""

import shlex
from collections import Counter
from collections.abc import Sequence
from typing import Any

from bertscore_udf.config import InputSettings
from bertscore_udf.rows.logs.unwrapping import unwrap
from bertscore_udf.rows.paths import ABSENT, as_text, lookup

_KNOWN_PATHS = {
    "candidate_column": "filtered_resps.0 response.output",
    "id_column": "databricks_request_id request_id custom_id requestId recordId"
    " spanId trace_id doc_id",
    "time_column": "timestamp_ms request_time event_time timestamp startTimeUnixNano",
    "prompt_column": "request.messages.-1.content",
    "reference_column": "target expectations.expected_response vars.expected",
}
_KNOWN_KEYS = "request.metadata.question_id question_id custom_id"


def suggest_flags(rows: Sequence[dict[str, Any]], settings: InputSettings) -> list[str]:
    """The flags to suggest. Empty if no column of answers is recognised."""

    def first_present(paths: str) -> str | None:
        for path in paths.split():
            if any(lookup(row, path) is not ABSENT for row in rows):
                return path
        return None

    suggested = {key: first_present(paths) for key, paths in _KNOWN_PATHS.items()}
    columns = Counter(
        name
        for row in rows
        for name, value in row.items()
        if not any(word in name.lower() for word in ("request", "input", "prompt"))
        and _is_known_response(value)
    )
    if columns and columns.most_common(1)[0][1] > len(rows) / 4:
        suggested["candidate_column"] = columns.most_common(1)[0][0]
    elif not suggested["candidate_column"]:
        return []
    if first_present("id"):
        suggested["id_column"] = None
    ids = [*filter(None, (as_text(lookup(row, suggested["id_column"] or "id")) for row in rows))]
    if suggested["time_column"] and len(set(ids)) < len(ids):
        suggested["duplicates"] = "last"
    references = f"reference references {settings.reference_column}"
    if not (suggested["reference_column"] or first_present(references)):
        suggested["reference_table"] = "GOLDEN"
        suggested["reference_key"] = first_present(_KNOWN_KEYS) or "KEY"
    return [
        f"--{key.replace('_', '-')} {shlex.quote(value)}"
        for key, value in suggested.items()
        if value and key not in settings.model_fields_set and value != getattr(settings, key)
    ]


def _is_known_response(value: Any) -> bool:
    response = unwrap(as_text(value) or "")
    return response.text is not None and bool(response.shape)
