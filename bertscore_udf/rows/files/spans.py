"""OpenTelemetry's files: a row for each span that is a model call."""

import re
from typing import Any

from bertscore_udf.rows.paths import ABSENT, as_object, lookup
from bertscore_udf.rows.request import Request

_OUTPUT = re.compile(r"gen_ai\.(output\.messages|completion)|llm\.output_messages")
_CALLS = {
    "gen_ai.operation.name": ("chat", "text_completion", "generate_content"),
    "openinference.span.kind": ("LLM",),
}


def spans_of(export: dict[str, Any], request: Request) -> list[Any]:
    """A row for each model call, and ABSENT for each other span.

    The attributes of the span and of its resource are also columns.
    """
    rows = []
    for resource in _objects(export, "resourceSpans"):
        shared = _attributes(lookup(resource, "resource"))
        scopes = _objects(resource, "scopeSpans")
        for span in (span for scope in scopes for span in _objects(scope, "spans")):
            attributes = _attributes(span)
            row = shared | attributes | span | {"attributes": shared | attributes}
            is_call = any(map(_OUTPUT.match, attributes)) or any(
                attributes.get(key) in kinds for key, kinds in _CALLS.items()
            )
            candidate = request.columns.get("candidate")
            if candidate and candidate.path.rpartition(".")[2] != "attributes":
                is_call = is_call or lookup(row, candidate.path) is not ABSENT
            rows.append(row if is_call else ABSENT)
    return rows


def _objects(holder: dict[str, Any], key: str) -> list[dict[str, Any]]:
    items = holder.get(key) or holder.get(key.replace("Spans", "_spans"))
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _attributes(holder: Any) -> dict[str, Any]:
    attributes = as_object(lookup(holder, "attributes"))
    return attributes if isinstance(attributes, dict) else {}
