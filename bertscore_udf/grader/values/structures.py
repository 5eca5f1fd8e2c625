"""Compares JSON values and tool calls, field by field."""

import ast
import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from bertscore_udf.grader.values.comparison import UNDECIDED, Comparison, Row
from bertscore_udf.grader.values.statements import without_echo

_MAX_DEPTH = 50
_MAX_ATTEMPTS = 20  # to parse from an opening bracket; each may read the rest of the answer
_MAX_PYTHON_CHARACTERS = 10_000
_MAX_REORDERED_CALLS = 30  # each is tried against each
_MIN_PROSE_WORDS = 3
_OPENING = re.compile(r"""\[|\{\s{0,99}["'}]|(?<![\w.])[A-Za-z_][\w.]{0,80}\(\s?(?:\w+ ?=|\))""")
_STRUCTURE = re.compile(r"[{\[]|[\w.]{1,80}\(")
_ARGUMENT_KEYS = ("arguments", "args", "parameters", "input")
_parse_json: Callable[[str, int], tuple[Any, int]] = json.JSONDecoder(strict=False).raw_decode
ScalarComparator = Callable[[Row], Comparison | None]


class _Difference(NamedTuple):
    path: str
    result: str = "different"  # or "close", or "prose"
    texts: tuple[str, str] = ("", "")  # the answer's and the reference's


class _Calls(list[Any]):
    """Tool calls, each as its name and its arguments. Their order does not matter."""


def compare_structures(row: Row, compare_scalars: ScalarComparator) -> Comparison | None:
    if not row.reference.endswith(("}", "]", ")")) or not _STRUCTURE.match(row.reference):
        return None
    whole = (0, len(row.reference))
    wanted = next((value for span, value in _structures(row.reference) if span == whole), None)
    if wanted is None:
        return None
    answer = row.answer if row.answer[:1] in "{[" else without_echo(row.answer, row.question)
    candidates = [value for _, value in _structures(answer) if type(value) is type(wanted)]
    if not candidates:
        if type(wanted) is list and not any(isinstance(item, dict) for item in wanted):
            return None  # a plain list can be given in a sentence
        kind = "a tool call" if isinstance(wanted, _Calls) else "JSON"
        return Comparison("different", f"The reference is {kind}, and the answer has none like it.")
    differ = _Differ(row, compare_scalars)
    if isinstance(wanted, _Calls):  # parallel calls may come one to a line
        return _summary(differ, _Calls(call for calls in candidates for call in calls), wanted)
    candidates = [value for value in candidates if _is_alike(value, wanted)] or candidates
    comparisons = [_summary(differ, value, wanted) for value in candidates[-_MAX_ATTEMPTS:]]
    if len({comparison.result for comparison in comparisons}) > 1:
        return UNDECIDED  # the answer gives several JSON values, which disagree
    return comparisons[-1]


def _is_alike(given: Any, wanted: Any) -> bool:
    """False for an unrelated object, or for a citation such as [1] beside a list."""
    if isinstance(wanted, dict):
        return not wanted.keys().isdisjoint(given)
    return len(given) != 1 or len(wanted) == 1


def _summary(differ: "_Differ", given: Any, wanted: Any) -> Comparison:
    differences = list(differ.differences(given, wanted, ""))
    prose = tuple((path, *texts) for path, result, texts in differences if result == "prose")
    paths = tuple(path for path, result, _ in differences if result == "different")
    if paths:
        return Comparison("different", f"These fields differ: {', '.join(paths[:5])}.", paths)
    paths = tuple(path for path, result, _ in differences if result == "close")
    if paths:
        reason = f"These fields are close, but not equal: {', '.join(paths[:5])}."
        return Comparison("close", reason, paths, prose)
    reason = "Every field matches the reference" + (", apart from free text." if prose else ".")
    return Comparison("equal", reason, (), prose)


def _structures(text: str) -> Iterator[tuple[tuple[int, int], Any]]:
    """Each outermost structure in the text, with its span."""
    position = failures = 0
    while failures < _MAX_ATTEMPTS and (opening := _OPENING.search(text, position)):
        position = opening.end()
        for parse in (_parse_json, _parse_python) if opening[0][0] in "[{" else (_parse_python,):
            try:
                value, end = parse(text, opening.start())
                value = _normalised(value)
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
            yield (opening.start(), end), value
            position = end
            break
        else:
            failures += 1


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
            for index, (item, target) in enumerate(zip(given, wanted, strict=False)):
                field = path if is_calls and len(wanted) == 1 else f"{path}[{index}]"
                yield from self.differences(item, target, field)
            shorter, longer = sorted((len(given), len(wanted)))
            yield from (_Difference(f"{path}[{index}]") for index in range(shorter, longer))
        else:
            result = self._compare_leaves(given, wanted)
            if result != "equal":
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
        # A field holds a value and nothing else, so each side must pass as the other's reference.
        results = {self._compare(given_text, wanted_text), self._compare(wanted_text, given_text)}
        if results <= {"equal", "close"}:
            return "close" if "close" in results else "equal"
        is_prose = len(wanted_text.split()) >= _MIN_PROSE_WORDS and "different" not in results
        return "prose" if is_prose else "different"

    def _compare(self, answer: str, reference: str) -> str | None:
        row = self.row._replace(question="", answer=answer, reference=reference)
        comparison = self.compare_scalars(row)
        return comparison.result if comparison else None
