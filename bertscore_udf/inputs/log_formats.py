"""Unwraps a logged response into its answer and its status, with Spark's own JSON functions.

First the envelopes come off, one level at a time: a batch row, an invocation log, a trace or a
span. What is left is one of the makers' own response shapes.
"""

from functools import reduce
from operator import or_
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from bertscore_udf.metric.statuses import ERROR, MALFORMED, REFUSED, TOOL_CALL

# Columns beside the body that tell of a failed request, and the names that they get in the frame.
SIBLINGS = {
    "status_code": "log_status",
    "error": "log_error",
    "errorCode": "log_error_code",
    "state": "log_state",
}
_DEEPEST_ENVELOPE = 4
_OBJECT = "map<string,string>"  # nested values stay JSON text
_BLOCKS = "array<struct<type:string,text:string,content:string,toolUse:string>>"
_CHOICES = (
    "array<struct<text:string,finish_reason:string,"
    "message:struct<content:string,refusal:string,tool_calls:string,function_call:string>>>"
)
_ITEMS = (  # of a body that is a list: OpenTelemetry's messages, or a stream's events
    f"array<struct<parts:{_BLOCKS},finish_reason:string,type:string,"
    "delta:struct<text:string,stop_reason:string>,"
    "contentBlockDelta:struct<delta:struct<text:string>>,messageStop:struct<stopReason:string>,"
    "choices:array<struct<delta:struct<content:string>,finish_reason:string>>,"
    "generation:string,stop_reason:string,outputText:string,completionReason:string>>"
)
_CUT_OFF = ("length", "max_tokens", "max_output_tokens", "model_context_window_exceeded")
_REFUSALS = ("refusal", "content_filter", "content_filtered", "guardrail_intervened")
_TOOL_CALLS = ("tool_calls", "tool_call", "tool_use", "function_call")
_SHAPES_OF = {
    "openai": ("chat", "responses"),
    "anthropic": ("blocks", "events"),
    "bedrock": ("blocks", "events", "chat", "invoked"),
    "otel": ("messages",),
}


class _Shape(NamedTuple):
    matches: Column
    text: Column
    stop: Column  # why the model stopped, in any maker's word for it


def unwrap(rows: DataFrame, log_format: str) -> DataFrame:
    """Replaces `candidate`, and adds `log_outcome` (a status, or null) and `cut_off`."""
    frame = _with_parsed_parts(_without_envelopes(rows))
    shapes = _shapes()
    tried = (shapes[name] for name in _SHAPES_OF.get(log_format, shapes))
    found = F.coalesce(
        *(
            F.when(
                s.matches,
                F.struct(F.coalesce(s.text, F.lit("")).alias("text"), s.stop.alias("stop")),
            )
            for s in tried
        )
    )
    frame = frame.withColumn("_found", found)
    text, stop = F.col("_found.text"), F.lower(F.coalesce("_found.stop", "_stop"))
    has_no_text = F.coalesce(text, F.lit("")) == ""
    outcome = (
        F.when(F.col("_failed") | (F.col("_has_error") & has_no_text) | (stop == "error"), ERROR)
        .when(text.isNull() & (F.trim("candidate") != ""), MALFORMED)
        .when(stop.isin(*_REFUSALS), REFUSED)
        .when(stop.isin(*_TOOL_CALLS), TOOL_CALL)
    )
    body_if_odd = F.when(outcome.isin(ERROR, MALFORMED), F.col("candidate"))
    return frame.select(
        *(name for name in rows.columns if name != "candidate"),
        F.coalesce(body_if_odd, text).alias("candidate"),
        outcome.alias("log_outcome"),
        F.coalesce(stop.isin(*_CUT_OFF), F.lit(False)).alias("cut_off"),
    )


def _without_envelopes(rows: DataFrame) -> DataFrame:
    """Adds `_body`, its `_fields`, and what the envelopes said of errors and of the stop."""
    beside = F.create_map(
        *(part for key, name in SIBLINGS.items() for part in (F.lit(key), F.col(name)))
    )
    frame = rows.withColumns(
        {
            "_body": F.col("candidate"),
            "_fields": F.from_json("candidate", _OBJECT),
            "_failed": _has_failing_code(beside),
            "_has_error": _has_error(beside),
            "_stop": F.lit(None).cast("string"),
        }
    )
    fields, inner = F.col("_fields"), F.col("_inner")
    reason = F.get_json_object(fields["incomplete_details"], "$.reason")
    noted = {
        "_failed": F.col("_failed") | _has_failing_code(fields),
        "_has_error": F.col("_has_error") | _has_error(fields),
        "_stop": F.coalesce("_stop", fields["stopReason"], fields["stop_reason"], reason),
    }
    entered = {
        "_body": F.coalesce(inner, "_body"),
        "_fields": F.when(inner.isNull(), fields).otherwise(F.from_json(inner, _OBJECT)),
    }
    noted_and_inner = noted | {"_inner": _inner_body(fields)}
    for _ in range(_DEEPEST_ENVELOPE):
        frame = frame.withColumns(noted_and_inner).withColumns(entered)
    return frame.withColumns(noted)


def _inner_body(fields: Column) -> Column:
    def if_object(key: str) -> Column:
        return F.when(fields[key].startswith("{"), fields[key])

    spans = F.from_json(
        fields["spans"], "array<struct<parent_span_id:string,parent_id:string,attributes:string>>"
    )
    roots = F.filter(spans, lambda s: F.concat_ws("", s["parent_span_id"], s["parent_id"]) == "")
    attributes = F.from_json(
        fields["attributes"], "array<struct<key:string,value:struct<stringValue:string>>>"
    )
    messages = F.filter(attributes, lambda each: each["key"] == "gen_ai.output.messages")
    turns = F.try_element_at(F.from_json(fields["messages"], "array<string>"), F.lit(-1))
    keys = ("gen_ai.output.messages", "mlflow.spanOutputs", "response", "body", "outputBodyJson")
    inner = F.coalesce(
        *(fields[key] for key in keys),
        *map(if_object, ("result", "output", "message", "data", "attributes")),
        F.get(roots, 0)["attributes"],
        F.get(messages, 0)["value"]["stringValue"],
        F.when(F.get_json_object(turns, "$.role") == "assistant", turns),
    )
    return F.when(fields["choices"].isNull() & fields["content"].isNull(), inner)


def _has_failing_code(fields: Column) -> Column:
    return F.coalesce(fields["status_code"].rlike(r"^\s*[13-5]\d\d|ERROR"), F.lit(False))


def _has_error(fields: Column) -> Column:
    signs = [
        *(
            ~fields[key].isin("", "false", "null", "{}")
            for key in ("error", "errorCode", "error_code", "error.type")
        ),
        fields["type"].isin("error", "errored", "canceled", "expired"),
        *(fields[key].rlike("^failed$|ERROR") for key in ("status", "state")),
        F.get_json_object(fields["info"], "$.state") == "ERROR",
    ]
    return F.coalesce(reduce(or_, signs), F.lit(False))


def _with_parsed_parts(frame: DataFrame) -> DataFrame:
    """As columns, so that each is parsed once."""
    fields, body = F.col("_fields"), F.ltrim("_body")
    # `content` is a text or a list of blocks. Only a schema tells a list from a text like one.
    in_choice = F.from_json(fields["choices"], f"array<struct<message:struct<content:{_BLOCKS}>>>")
    at_top = F.from_json(body, f"struct<content:{_BLOCKS}>")["content"]
    return frame.withColumns(
        {
            "_choice": F.get(F.from_json(fields["choices"], _CHOICES), 0),
            "_blocks": F.when(fields["content"].startswith("["), at_top),
            "_output": F.from_json(
                fields["output"], f"array<struct<type:string,content:{_BLOCKS}>>"
            ),
            "_items": F.when(body.startswith("["), F.from_json(body, _ITEMS)),
        }
    ).withColumn(
        "_choice_blocks",
        F.when(
            F.col("_choice.message.content").startswith("["),
            F.get(in_choice, 0)["message"]["content"],
        ),
    )


def _shapes() -> dict[str, _Shape]:
    fields, body = F.col("_fields"), F.trim("_body")
    choice, blocks, output, items = map(F.col, ("_choice", "_blocks", "_output", "_items"))
    message, first, nothing = choice["message"], F.get(items, 0), F.lit(None).cast("string")

    calls_a_tool = F.coalesce(
        F.when(message["tool_calls"] != "[]", message["tool_calls"]), message["function_call"]
    )
    chat_stop = F.when(message["refusal"] != "", "refusal").when(
        calls_a_tool.isNotNull(), "tool_use"
    )
    said = F.flatten(
        F.array_compact(F.filter(output, lambda each: each["type"] == "message")["content"])
    )
    ends_in_a_call = F.try_element_at(output, F.lit(-1))["type"].endswith("_call")
    pieces, stops = (
        F.transform(items, _event_text),
        F.array_compact(F.transform(items, _event_stop)),
    )
    invoked = F.coalesce(
        fields["generation"],
        F.get_json_object(fields["results"], "$[0].outputText"),
        F.get_json_object(fields["outputs"], "$[0].text"),
    )
    invoked_stop = F.coalesce(
        F.get_json_object(fields["results"], "$[0].completionReason"),
        F.get_json_object(fields["outputs"], "$[0].stop_reason"),
    )
    string = F.when(
        body.startswith('"'),
        F.get(F.from_json(F.concat(F.lit("["), body, F.lit("]")), "array<string>"), 0),
    )
    is_reply = (fields["role"] == "assistant") | fields["type"].isin("message", "ai")
    return {
        "chat": _Shape(
            message.isNotNull() | choice["text"].isNotNull(),
            F.coalesce(_text_of(F.col("_choice_blocks")), message["content"], choice["text"]),
            F.coalesce(chat_stop, choice["finish_reason"]),
        ),
        "responses": _Shape(
            fields["output"].startswith("[")
            & F.forall(output, lambda each: each["type"].isNotNull()),
            _text_of(said),
            F.coalesce(_stop_of(said), F.when(ends_in_a_call, "tool_use")),
        ),
        "blocks": _Shape(
            F.when(blocks.isNull(), is_reply & F.map_contains_key(fields, "content")).otherwise(
                F.coalesce(fields["role"] == "assistant", F.lit(True))
            ),
            F.coalesce(_text_of(blocks), fields["content"]),
            _stop_of(blocks),
        ),
        "messages": _Shape(
            first["parts"].isNotNull(),
            _text_of(first["parts"]),
            F.coalesce(_stop_of(first["parts"]), first["finish_reason"]),
        ),
        "events": _Shape(
            (F.size(F.array_compact(pieces)) > 0) | (F.size(stops) > 0),
            F.array_join(pieces, ""),
            F.try_element_at(stops, F.lit(-1)),
        ),
        "invoked": _Shape(invoked.isNotNull(), invoked, invoked_stop),
        "string": _Shape(
            string.isNotNull(), string, nothing
        ),  # an MLflow trace of a plain function
    }


def _text_of(blocks: Column) -> Column:
    texts = F.filter(
        blocks, lambda each: each["type"].isNull() | each["type"].isin("text", "output_text")
    )
    return F.array_join(
        F.transform(texts, lambda each: F.coalesce(each["text"], each["content"])), ""
    )


def _stop_of(blocks: Column) -> Column:
    def is_call(block: Column) -> Column:
        return block["type"].isin(*_TOOL_CALLS) | block["toolUse"].isNotNull()

    is_refusal = F.exists(blocks, lambda block: block["type"] == "refusal")
    return F.when(is_refusal, "refusal").when(F.exists(blocks, is_call), "tool_use")


def _event_text(event: Column) -> Column:
    return F.coalesce(
        event["delta"]["text"],
        event["contentBlockDelta"]["delta"]["text"],
        F.get(event["choices"], 0)["delta"]["content"],
        event["generation"],
        event["outputText"],
    )


def _event_stop(event: Column) -> Column:
    return F.coalesce(
        F.when(event["type"] == "error", "error"),
        event["delta"]["stop_reason"],
        event["messageStop"]["stopReason"],
        F.get(event["choices"], 0)["finish_reason"],
        event["stop_reason"],
        event["completionReason"],
    )
