"""Where each provider and tool logs an answer, and how it reports that there is none.

A path's steps are joined by "/", since keys hold dots. A mark is a path, or `path=pattern`.
"""

from typing import Literal, NamedTuple

from bertscore_udf.metric.statuses import ERROR, REFUSED, TOOL_CALL

CUT_OFF = "cut_off"
TROUBLE = "trouble"  # counts as an error only if the response has no text


class Shape(NamedTuple):
    name: str  # empty for an envelope, which several providers use
    answer: str | None  # the answer's path, or None if this shape has no answer
    marks: str = ""  # all must hold. The default is that `answer` is there.
    # A string at `answer` is the text itself, a further body as JSON, or may be either.
    holds: Literal["text", "body", "either"] = "text"


_ASSISTANT = "assistant|model|chatbot|ai|aimessage(chunk)?"
_OTHERS = "user|human|system|developer|(human|system)message"
_SPAN = "llm.output_messages.0.message"

# The first shape whose marks fit is used.
SHAPES = [
    Shape("chat", "choices/0/message", holds="body"),
    Shape("chat", None, "choices/0/index=[1-9].* choices/0/delta"),
    Shape("chat", "choices/0/delta/content", "choices/0/delta"),
    Shape("chat", "choices/0/text"),
    Shape("chat", None, "choices/0/finish_reason"),
    Shape("responses", "output", "object=response"),
    Shape("responses", "output", "output/0/type"),
    Shape("responses", "-1/response", r"-1/type=response\.(completed|incomplete|failed)", "body"),
    Shape("responses", "delta", r"type=response\.output_text\.delta"),
    Shape("gemini", "candidates/0/content/parts"),
    *(Shape("gemini", None, f"candidates/0/{key}") for key in ("finishReason", "finish_reason")),
    Shape("gemini", None, "promptFeedback/blockReason"),
    Shape("gemini", None, "prompt_feedback/block_reason"),
    Shape("ollama", "response", "done response"),
    Shape("otel", "0", "0/parts 0/finish_reason=stop|length", "body"),  # the first of its choices
    Shape("otel", "parts", f"parts role={_ASSISTANT}"),
    Shape("otel", "parts", "parts finish_reason"),
    Shape("message", None, "phase=commentary"),
    *(Shape("message", "content", f"{key}={_ASSISTANT}") for key in ("role", "type")),
    Shape("message", "content", "content type=message !role"),
    Shape("message", "content", "content stop_reason"),
    Shape("message", "content", "content/0/type !role"),
    Shape("message", "delta/text", "type=content_block_delta|message_delta"),
    Shape("message", "contentBlockDelta/delta/text", "contentBlockDelta"),
    Shape("message", None, "messageStop"),
    Shape("cohere", "delta/message/content/text", "type=content-delta|message-end"),
    Shape("cohere", "text", "text generation_id"),
    Shape("langchain", "kwargs/content", f"lc id/-1={_ASSISTANT}"),
    Shape("langchain", "generations/0/0", holds="body"),
    Shape("langchain", "generations/0", holds="body"),
    Shape("langchain", "text", "text type=(chat)?generation(chunk)?"),
    Shape("langchain", "text", "text generation_info"),
    Shape("openinference", f"{_SPAN}.content"),
    Shape("openinference", f"{_SPAN}.contents.0.message_content.text"),
    Shape("openinference", None, f"{_SPAN}.role"),
    Shape("openinference", "message.content", "message.role=assistant"),
    Shape("otel", "gen_ai.completion.0.content"),
    *(Shape("invoked", path) for path in ("generation", "outputText", "results/0/outputText")),
    Shape("invoked", "outputs/0/text"),
    *(
        Shape("", path, holds="body")
        for path in (
            *("gen_ai.output.messages", "gen_ai/output/messages", "mlflow.spanOutputs"),
            *("llm.output_messages", "attributes.llm.output_messages", "llm/output_messages"),
            *("modelOutput", "response", "body", "outputBodyJson"),
        )
    ),
    Shape("", "outputs", "outputs", "body"),
    Shape("", "output", holds="either"),
    Shape("", "result", "result/type", "body"),
    Shape("", "message", "message/content", "body"),
    Shape("", "message", "message/role", "body"),
    Shape("", "message", "message/kwargs", "body"),
    Shape("", "data", "data/spans", "body"),
    Shape("", "data", "data/response", "body"),
    Shape("", "spans/root/attributes", holds="body"),
    Shape("", "attributes", holds="body"),
    Shape("", "messages", holds="body"),
    Shape("langchain", "text", "text finish_reason"),
]
# Items of a list of content. Those of other types, such as thinking, have no part in the answer.
BLOCKS = [
    Shape("message", None, "thought=true"),
    Shape(
        "message", None, "type=(redacted_)?thinking|reasoning|refusal|.*(tool|function)_(use|call)"
    ),
    Shape("message", "text", "text type=(output_)?text"),
    Shape("message", "content", "content type=text"),
    Shape("message", "text", "text !type"),
]
# In a list, a whole message replaces what came before it. A stream's events add up.
OF_THE_MODEL = [f"role={_ASSISTANT}", f"type={_ASSISTANT}|message", f"lc id/-1={_ASSISTANT}"]
OF_OTHERS = [f"role={_OTHERS}", f"type={_OTHERS}", f"lc id/-1={_OTHERS}"]

# What --log-format NAME accepts.
SHAPES_OF = {
    "openai": {"chat", "responses"},
    "anthropic": {"message"},
    "bedrock": {"message", "chat", "invoked"},
    "otel": {"otel", "openinference"},
}

_STOPS = [
    *("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason"),
    "completionReason",
]
_STOPS_WITHIN = [
    *("choices/0", "candidates/0", "results/0", "outputs/0", "delta", "messageStop"),
    *("response_metadata", "generation_info", "kwargs/response_metadata"),
]
# Where a response says why the model stopped, and what each provider's word means.
STOP_PATHS = [
    *_STOPS,
    *(f"{within}/{key}" for within in _STOPS_WITHIN for key in _STOPS),
    *("incomplete_details/reason", "llm.finish_reason", "gen_ai.completion.0.finish_reason"),
    "gen_ai.response.finish_reasons/0",
]
STOP_WORDS = {
    CUT_OFF: "length|max_(output_)?tokens|model_length|model_context_window_exceeded",
    REFUSED: "refusal|content_filter(ed)?|guardrail_intervened|safety|recitation|blocklist"
    "|prohibited_content|spii",
    TOOL_CALL: "tool_calls?|tool_use|function_call",
    ERROR: "error|malformed_function_call",
}
_NOT_EMPTY = r"(?!(false|null|none|\{\}|\[\])?$).*"
SIGNS = {
    ERROR: [
        r"status_code=\s*[13-5]\d\d.*|2|.*error",
        "status/code=2|.*error",
        "type=error",
        "object=response status=cancelled|queued|in_progress",
    ],
    TROUBLE: [
        *(f"{key}={_NOT_EMPTY}" for key in ("error", "errorCode", "error_code", "error.type")),
        "type=errored|canceled|expired",
        *(f"{key}=fail(ed|ure)|cancelled|queued|.*error.*" for key in ("status", "state", "level")),
        "info/state=error",
    ],
    REFUSED: [
        *(
            f"{within}refusal={_NOT_EMPTY}"
            for within in ("", "additional_kwargs/", "choices/0/delta/")
        ),
        "promptFeedback/blockReason",
        "prompt_feedback/block_reason",
    ],
    TOOL_CALL: [
        *(f"{within}tool_calls/0" for within in ("", "additional_kwargs/", "kwargs/")),
        *("choices/0/delta/tool_calls/0", "message.tool_calls/0"),
        *("function_call", "functionCall", "toolUse", "content_block/type=.*tool_use"),
        *("type=.*_call(_output|_response)?|.*tool_(use|result)|tool", "role=tool"),
        f"{_SPAN}.tool_calls.0.tool_call.function.name",
    ],
}
# Columns beside a response that can report a failed request.
BESIDE = ("status_code", "error", "errorCode", "state", "status", "level")
