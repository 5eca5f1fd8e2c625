"""Compares JSON values and tool calls, field by field."""

import ast
import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from bertscore_udf.grader.values.comparison import Comparison, Row
from bertscore_udf.grader.values.statements import without_echo

_MAX_DEPTH = 50
_MAX_ATTEMPTS = 20  # to parse from an opening bracket; each may read the rest of the answer
_MAX_PYTHON_CHARACTERS = 10_000
_MAX_REORDERED_CALLS = 30  # each is tried against each
_MIN_PROSE_WORDS = 3
_JSON_OPENING = re.compile(r'\{\s{0,99}["}]|\[')
_PYTHON_OPENING = re.compile(r"\[?(?:(?<![\w.])[A-Za-z_][\w.]{0,80}\((?:\w+ ?=|\))|\{')")
_ARGUMENT_KEYS = ("arguments", "args", "parameters", "input")
ScalarComparator = Callable[[Row], Comparison | None]


class _Difference(NamedTuple):
    path: str
    result: str = "different"  # or "close", or "prose"
    texts: tuple[str, str] = ("", "")  # the answer's and the reference's


class _Calls(list[Any]):
    """Tool calls, each as its name and its arguments. Their order does not matter."""


def compare_structures(row: Row, compare_scalars: ScalarComparator) -> Comparison | None:
    if not row.reference.endswith(("}", "]", ")")):
        return None
    references = [value for value, text in _structures(row.reference) if text == row.reference]
    if not references:
        return None
    wanted = references[0]
    answer = without_echo(row.answer, row.question) if row.answer[:1] not in "{[" else row.answer
    candidates = [value for value, _ in _structures(answer) if type(value) is type(wanted)]
    if not candidates:
        if type(wanted) is list and not any(isinstance(item, dict) for item in wanted):
            return None  # a plain list can be given in a sentence
        kind = "a tool call" if isinstance(wanted, _Calls) else "JSON"
        return Comparison("different", f"The reference is {kind}, and the answer has none like it.")
    given = candidates[-1]
    if isinstance(wanted, _Calls):  # parallel calls may come one to a line
        given = _Calls(call for calls in candidates for call in calls)
    differences = list(_Differ(row, compare_scalars).differences(given, wanted, ""))
    prose = tuple((path, *texts) for path, result, texts in differences if result == "prose")
    if paths := tuple(path for path, result, _ in differences if result == "different"):
        return Comparison("different", f"These fields differ: {', '.join(paths[:5])}.", paths)
    if paths := tuple(path for path, result, _ in differences if result == "close"):
        reason = f"These fields are close, but not equal: {', '.join(paths[:5])}."
        return Comparison("close", reason, paths, prose)
    reason = "Every field matches the reference" + (", apart from free text." if prose else ".")
    return Comparison("equal", reason, (), prose)


def _structures(text: str) -> list[tuple[Any, str]]:
    """Each structure in the text, with its source. JSON is tried first, and then Python's syntax."""
    structures: list[tuple[Any, str]] = []
    for opening_pattern, parse in ((_JSON_OPENING, _parse_json), (_PYTHON_OPENING, _parse_python)):
        position = failures = 0
        while failures < _MAX_ATTEMPTS and (opening := opening_pattern.search(text, position)):
            try:
                value, position = parse(text, opening.start())
                structures.append((_normalised(value), text[opening.start() : position]))
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                position, failures = opening.end(), failures + 1
    # A list inside a call's arguments is also JSON, but it is no structure of its own.
    longest = max((source for _, source in structures), key=len, default="")
    return [pair for pair in structures if pair[1] == longest or pair[1] not in longest]


def _parse_json(text: str, start: int) -> tuple[Any, int]:
    return json.JSONDecoder(strict=False).raw_decode(text, start)


def _parse_python(text: str, start: int) -> tuple[Any, int]:
    depth = 0
    window = text[start : start + _MAX_PYTHON_CHARACTERS]
    for token in re.finditer(r"""[(\[{]|[)\]}]|"(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?""", window):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if depth == 0:
            return _literal(ast.parse(window[: token.end()], mode="eval").body), start + token.end()
    raise ValueError("A bracket is not closed.")


def _literal(node: ast.expr) -> Any:
    """Reads the syntax tree. Nothing is called."""
    if isinstance(node, ast.List):
        return [_literal(item) for item in node.elts]
    if isinstance(node, ast.Call) and not node.args:
        arguments = {keyword.arg: _literal(keyword.value) for keyword in node.keywords}
        return {"name": ast.unparse(node.func), "arguments": arguments}
    if isinstance(node, ast.Name) and node.id in ("true", "false", "null"):
        return json.loads(node.id)
    return ast.literal_eval(node)


def _normalised(value: Any, depth: int = 0) -> Any:
    """Gives the providers' formats of a tool call one form."""
    if depth > _MAX_DEPTH:
        raise RecursionError
    if isinstance(value, list | tuple):
        items = [_normalised(item, depth + 1) for item in value]
        are_calls = items and all(isinstance(item, _Calls) for item in items)
        return _Calls(call for calls in items for call in calls) if are_calls else items
    if not isinstance(value, dict):
        return value
    for wrapper in ("tool_calls", "function", "function_call"):  # their ids differ on every run
        if isinstance(value.get(wrapper), dict | list):
            calls = _normalised(value[wrapper], depth + 1)
            if isinstance(calls, _Calls):
                return calls
    key = next((key for key in _ARGUMENT_KEYS if key in value), None)
    if key and "name" in value and value.keys() <= {key, "name", "id", "call_id", "type"}:
        arguments = value[key]
        if isinstance(arguments, str) and arguments.lstrip().startswith("{"):
            arguments = json.loads(arguments)
        return _Calls([{"name": value["name"], "arguments": _normalised(arguments, depth + 1)}])
    return {key: _normalised(item, depth + 1) for key, item in value.items()}


class _Differ(NamedTuple):
    row: Row
    compare_scalars: ScalarComparator

    def differences(self, given: Any, wanted: Any, path: str) -> Iterator[_Difference]:
        """A field that the reference lacks is no difference, but a further item of a list is."""
        if isinstance(wanted, dict) and isinstance(given, dict):
            for key, value in wanted.items():
                field = f"{path}.{key}" if path else str(key)
                if key in given:
                    yield from self.differences(given[key], value, field)
                else:
                    yield _Difference(field)
        elif isinstance(wanted, list) and isinstance(given, list):
            is_calls = isinstance(wanted, _Calls)
            given = self._in_order_of(wanted, given) if is_calls else given
            for at, (item, target) in enumerate(zip(given, wanted, strict=False)):
                field = path if is_calls and len(wanted) == 1 else f"{path}[{at}]"
                yield from self.differences(item, target, field)
            shorter, longer = sorted((len(given), len(wanted)))
            yield from (_Difference(f"{path}[{at}]") for at in range(shorter, longer))
        elif (result := self._compare_leaves(given, wanted)) != "equal":
            yield _Difference(path or "(all)", result, (str(given), str(wanted)))

    def _in_order_of(self, wanted: list[Any], given: list[Any]) -> list[Any]:
        """Pairs each call of the reference with the remaining call that is most like it."""
        if not 1 < len(given) <= _MAX_REORDERED_CALLS:
            return given
        remaining, ordered = list(given), []
        for target in wanted[: len(given)]:
            counts = [len(list(self.differences(call, target, ""))) for call in remaining]
            ordered.append(remaining.pop(counts.index(min(counts))))
        return ordered + remaining

    def _compare_leaves(self, given: Any, wanted: Any) -> str:
        if not all(type(value) in (str, int, float) for value in (given, wanted)):
            return "equal" if given is wanted else "different"
        given_text, wanted_text = str(given), str(wanted)
        if given == wanted or given_text.casefold().split() == wanted_text.casefold().split():
            return "equal"
        is_prose = len(wanted_text.split()) >= _MIN_PROSE_WORDS
        # A field holds a value and nothing else, so "Room 12" is not 12.
        if self._compare(wanted_text, given_text) is not None:
            result = self._compare(given_text, wanted_text)
            if result in ("equal", "close", "different"):
                return result
        return "prose" if is_prose else "different"

    def _compare(self, answer: str, reference: str) -> str | None:
        row = self.row._replace(question="", answer=answer, reference=reference)
        comparison = self.compare_scalars(row)
        return comparison.result if comparison else None
