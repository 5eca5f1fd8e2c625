"""Extracts the answer from a logged response, using the table in shapes.py."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar

from bertscore_udf.metric.statuses import ERROR, TOOL_CALL
from bertscore_udf.rows.logs import shapes
from bertscore_udf.rows.paths import DECODER, as_object, decoded, is_nested

_DEEPEST = 16
_STREAM = re.compile(r"\s*(?::.*\s+)*(?:event|data|id):")
T = TypeVar("T")


class Response(NamedTuple):
    text: str | None  # None if the shape is unknown
    shape: str = ""  # the outermost one; empty for a bare string
    signs: frozenset[str] = frozenset()


def unwrap(logged: str) -> Response:
    return _read(logged, "body", 0)


def signs_of(value: Any) -> frozenset[str]:
    signs = {*_SIGNS.fitting(value)}
    for path in _STOPS.fitting(value):
        signs.add(_sign_of_stop(str(_value_at(value, path))))
    return frozenset(signs - {""})


def _read(value: Any, holds: str, depth: int) -> Response:
    if isinstance(value, str):
        if holds == "text":
            return Response(str(value))
        inner = _parsed(value)
        response = Response(None) if inner is None else _read(inner, "either", depth + 1)
        return Response(str(value)) if holds == "either" and response.text is None else response
    if depth > _DEEPEST or not is_nested(value):
        return Response("" if holds == "text" and value is None else None)
    value = as_object(value)
    shape = next(_SHAPES.fitting(value), None)
    if shape:
        return _in_shape(value, shape, depth)
    if isinstance(value, list):
        return _in_a_list(value, holds, depth)
    return Response(None, "", signs_of(value))


def _in_shape(value: Any, shape: shapes.Shape, depth: int) -> Response:
    answer = _value_at(value, _steps(shape.answer)) if shape.answer else None
    if shape.name and isinstance(answer, dict) and not any(_SHAPES.fitting(answer)):
        answer = {"role": "assistant", **answer}  # at this path it is the model's message
    inner = _read(answer, shape.holds, depth + 1)
    name = shape.name or inner.shape or ("envelope" if inner.text is not None else "")
    return Response(inner.text, name, signs_of(value) | inner.signs)


def _in_a_list(items: list[Any], holds: str, depth: int) -> Response:
    """Blocks, a stream's events or a conversation. The answer follows the last tool call."""
    pieces: list[str] | None = [] if holds == "text" else None
    name, signs, holds = "", frozenset[str](), "text" if holds == "text" else "body"
    for item in items:
        if any(_OF_OTHERS.fitting(item)):
            pieces, signs = None, frozenset()
            continue
        block = next(_BLOCKS.fitting(item), None)
        response = _in_shape(item, block, depth) if block else _read(item, holds, depth + 1)
        if response.text is None and not response.signs & {TOOL_CALL, ERROR}:
            continue
        if TOOL_CALL in response.signs or (response.text and any(_OF_THE_MODEL.fitting(item))):
            pieces = []
        pieces, name = pieces or [], response.shape or name
        pieces.append(response.text or "")
        if response.text and response.text.strip():
            signs -= {TOOL_CALL}
        signs |= response.signs
    return Response(None if pieces is None else "".join(pieces), name, signs)


def _parsed(text: str) -> Any:
    """JSON, Python's repr, server-sent events or JSON Lines; else None."""
    start = text.lstrip()[:1]
    if start == '"':
        try:
            return DECODER.decode(text)
        except ValueError:
            return None
    value = decoded(text)
    if is_nested(value):
        return value
    lines = [line.strip() for line in text.split("\n")]
    if _STREAM.match(text):
        lines = [line[5:] for line in lines if line.startswith("data:")]
    elif start != "{":
        return None
    events = [decoded(line) for line in lines if line.strip() not in ("", "[DONE]")]
    return events if events and all(map(is_nested, events)) else None


@cache
def _steps(path: str) -> tuple[str, ...]:
    return tuple(path.split("/"))


def _value_at(value: Any, steps: Iterable[str]) -> Any:
    for step in steps:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and value and step in ("0", "-1"):
            value = value[int(step)]
        elif isinstance(value, list) and step == "root":
            spans = (item for item in value if isinstance(item, dict))
            roots = (
                span for span in spans if not (span.get("parent_span_id") or span.get("parent_id"))
            )
            value = next(roots, None)
        else:
            return None
    return value


def _sign_of_stop(stop: str) -> str:
    word = stop[-40:].rpartition(".")[2].lower()  # an SDK may print FinishReason.SAFETY
    return next((name for name, words in _STOP_WORDS if words.fullmatch(word)), "")


class _Table(Generic[T]):
    """Finds the entries whose marks a value has. They are indexed by first key, for speed."""

    def __init__(self, entries: Iterable[tuple[str, T]]) -> None:
        self._by_key: dict[str, list[Any]] = {}
        for rank, (marks, entry) in enumerate(entries):
            tests = []
            for mark in marks.split():
                path, has_pattern, pattern = mark.partition("=")
                compiled = re.compile(pattern, re.I | re.S) if has_pattern else None
                tests.append((_steps(path.lstrip("!")), path[0] != "!", compiled))
            self._by_key.setdefault(tests[0][0][0], []).append((rank, tests, entry))

    def fitting(self, value: Any) -> Iterator[T]:
        keys = value if isinstance(value, dict) else ("0", "-1") if isinstance(value, list) else ()
        entries = [keyed_entry for key in keys for keyed_entry in self._by_key.get(key, ())]
        for _, tests, entry in sorted(entries):
            for steps, is_wanted, pattern in tests:
                field = _value_at(value, steps)
                is_present = field is not None
                if is_present != is_wanted or (pattern and not pattern.fullmatch(str(field))):
                    break
            else:
                yield entry


_SHAPES, _BLOCKS = (
    _Table((shape.marks or shape.answer or "", shape) for shape in table)
    for table in (shapes.SHAPES, shapes.BLOCKS)
)
_OF_THE_MODEL, _OF_OTHERS = (
    _Table((marks, True) for marks in table) for table in (shapes.OF_THE_MODEL, shapes.OF_OTHERS)
)
_SIGNS = _Table((marks, name) for name, table in shapes.SIGNS.items() for marks in table)
_STOPS = _Table((path, _steps(path)) for path in shapes.STOP_PATHS)
_STOP_WORDS = [(name, re.compile(words)) for name, words in shapes.STOP_WORDS.items()]
