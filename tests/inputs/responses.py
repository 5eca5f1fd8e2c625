"""Logged responses. OpenAI's and Anthropic's come from their SDKs; Bedrock's are checked by its."""

import json

import botocore.session
from anthropic.types import Message
from anthropic.types.messages import MessageBatchIndividualResponse
from botocore.validate import ParamValidator
from openai.types.chat import ChatCompletion
from openai.types.responses import Response

USAGE = {"input_tokens": 1, "output_tokens": 1}
CALL = {"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}}
THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "s"}


def chat(text, finish="stop", **message):
    choice = {
        "index": 0,
        "finish_reason": finish,
        "message": {"role": "assistant", "content": text, **message},
    }
    made = ChatCompletion(id="c", object="chat.completion", created=1, model="m", choices=[choice])
    return made.model_dump(mode="json")


def responses(*parts, last=(), **fields):
    content = [
        p if isinstance(p, dict) else {"type": "output_text", "text": p, "annotations": []}
        for p in parts
    ]
    message = {
        "type": "message",
        "id": "m",
        "role": "assistant",
        "status": "completed",
        "content": content,
    }
    output = [
        {
            "type": "reasoning",
            "id": "r",
            "summary": [],
            "content": [{"type": "reasoning_text", "text": "Hm."}],
        },
        message,
        *last,
    ]
    usual = {"id": "r", "object": "response", "created_at": 1, "model": "m", "tools": []}
    made = Response(**usual, output=output, parallel_tool_calls=True, tool_choice="auto", **fields)
    return made.model_dump(mode="json")


def anthropic(*blocks, stop="end_turn"):
    content = [
        THOUGHT,
        *(b if isinstance(b, dict) else {"type": "text", "text": b} for b in blocks),
    ]
    made = Message(
        id="m",
        type="message",
        role="assistant",
        model="m",
        content=content,
        stop_reason=stop,
        usage=USAGE,
    )
    return made.model_dump(mode="json")


def anthropic_batch(**result):
    return MessageBatchIndividualResponse(custom_id="q", result=result).model_dump(mode="json")


def converse(*blocks, stop="end_turn"):
    thought = {"reasoningContent": {"reasoningText": {"text": "Hm."}}}
    content = [thought, *(b if isinstance(b, dict) else {"text": b} for b in blocks)]
    body = {"output": {"message": {"role": "assistant", "content": content}}, "stopReason": stop}
    body |= {
        "usage": {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2},
        "metrics": {"latencyMs": 1},
    }
    service = botocore.session.get_session().get_service_model("bedrock-runtime")
    assert (
        not ParamValidator()
        .validate(body, service.operation_model("Converse").output_shape)
        .has_errors()
    )
    return body


def invocation(body):
    return {"schemaType": "ModelInvocationLog", "output": {"outputBodyJson": body}}


def otel(*parts, finish="stop"):
    parts = [
        {"type": "reasoning", "content": "Hm."},
        *(p if isinstance(p, dict) else {"type": "text", "content": p} for p in parts),
    ]
    return [{"role": "assistant", "parts": parts, "finish_reason": finish}]


def answered(text):
    """(format, body) for each shape that holds this answer."""
    start, end = text[:3], text[3:]
    events = [
        {"type": "content_block_delta", "delta": {"type": "text_delta", "text": t}}
        for t in (start, end)
    ]
    spans = [
        {"parent_span_id": p, "attributes": {"mlflow.spanOutputs": json.dumps(t)}}
        for p, t in (("0", "No."), (None, text))
    ]
    attribute = {"key": "gen_ai.output.messages", "value": {"stringValue": json.dumps(otel(text))}}
    blocks = {
        "choices": [
            {"message": {"content": [{"type": "reasoning"}, {"type": "text", "text": text}]}}
        ]
    }
    return [
        ("openai", chat(text)),
        ("openai", blocks),
        ("openai", responses(start, end)),
        (
            "openai",
            {"custom_id": "q", "response": {"status_code": 200, "body": chat(text)}, "error": None},
        ),
        ("anthropic", anthropic(start, end)),
        ("anthropic", anthropic_batch(type="succeeded", message=anthropic(text))),
        ("bedrock", converse(text)),
        ("bedrock", invocation(converse(start, end))),
        ("bedrock", invocation(anthropic(text))),
        ("bedrock", invocation({"generation": text, "stop_reason": "stop"})),
        ("bedrock", invocation([{"type": "message_start"}, *events])),
        (
            "bedrock",
            invocation([{"contentBlockDelta": {"delta": {"text": t}}} for t in (start, end)]),
        ),
        ("mlflow", {"response": json.dumps(chat(text)), "response_preview": start}),
        ("mlflow", {"response": json.dumps(text)}),
        ("mlflow", {"info": {"state": "OK", "response_preview": start}, "data": {"spans": spans}}),
        ("otel", otel(start, end)),
        ("otel", {"attributes": {"gen_ai.output.messages": json.dumps(otel(text))}}),
        ("otel", {"attributes": [attribute]}),
    ]


def not_answered():
    """(what becomes of it, body)."""
    tool = {"type": "tool_use", "id": "t", "name": "f", "input": {}}
    call = {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"}
    failure = {"type": "error", "error": {"type": "api_error", "message": "x"}}
    return [
        ("ok cut_off", chat("It is", "length")),
        ("empty_candidate cut_off", chat(None, "length")),
        (
            "ok cut_off",
            responses(
                "It", status="incomplete", incomplete_details={"reason": "max_output_tokens"}
            ),
        ),
        ("ok cut_off", anthropic("It", stop="max_tokens")),
        ("ok cut_off", invocation(converse("It", stop="max_tokens"))),
        ("ok cut_off", otel("It", finish="length")),
        ("refused", chat(None, refusal="No.")),
        ("refused", chat("It", "content_filter")),
        ("refused", responses({"type": "refusal", "refusal": "No."})),
        ("refused", anthropic(stop="refusal")),
        ("refused", converse("No.", stop="guardrail_intervened")),
        ("tool_call", chat(None, "tool_calls", tool_calls=[CALL])),
        ("tool_call", responses("Let me see.", last=[call])),
        ("tool_call", anthropic("Let me see.", tool, stop="tool_use")),
        (
            "tool_call",
            converse({"toolUse": {"toolUseId": "t", "name": "f", "input": {}}}, stop="tool_use"),
        ),
        ("tool_call", otel({"type": "tool_call", "name": "f"}, finish="tool_call")),
        ("error", {"error": {"message": "Rate limit"}}),
        ("error", {"response": {"status_code": 500, "body": chat("It")}}),
        ("error", {"response": None, "error": {"code": "batch_expired"}}),
        ("error", failure),
        ("error", anthropic_batch(type="errored", error=failure)),
        ("error", anthropic_batch(type="expired")),
        ("error", {"error_code": "INTERNAL_ERROR", "message": "x"}),
        ("malformed", {"output": {"outputBodyS3Path": "s3://bucket/key"}}),
        ("malformed", {"something": "else"}),
        ("malformed", [1, 2]),
    ]
