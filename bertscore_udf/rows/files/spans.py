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
    """ABSENT for each other span. Attributes, the resource's too, are also columns."""
    rows = []
    for resource in _objects(export, "resourceSpans"):
        shared = _attributes(lookup(resource, "resource"))
        for span in (
            s for scope in _objects(resource, "scopeSpans") for s in _objects(scope, "spans")
        ):
            own = _attributes(span)
            row = shared | own | span | {"attributes": shared | own}
            is_call = any(map(_OUTPUT.match, own)) or any(
                own.get(k) in v for k, v in _CALLS.items()
            )
            named = request.columns.get("candidate")
            if named and named.path.rpartition(".")[2] != "attributes":
                is_call = is_call or lookup(row, named.path) is not ABSENT
            rows.append(row if is_call else ABSENT)
    return rows


def _objects(holder: dict[str, Any], key: str) -> list[dict[str, Any]]:
    items = holder.get(key) or holder.get(key.replace("Spans", "_spans"))
    return [each for each in items if isinstance(each, dict)] if isinstance(items, list) else []


def _attributes(holder: Any) -> dict[str, Any]:
    found = as_object(lookup(holder, "attributes"))
    return found if isinstance(found, dict) else {}
