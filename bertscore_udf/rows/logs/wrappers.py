"""Texts that an export wraps: in an object like {"answer": "…"}, or in a list of references."""

import ast
import re
from collections.abc import Sequence
from typing import Any

from bertscore_udf.encoder.texts import well_formed
from bertscore_udf.errors import InputError
from bertscore_udf.rows.paths import DECODER, as_text, decoded, is_nested

# These names say only that a value is the answer. A name such as "city" is part of the answer.
# If an object has several of them, the first in this list is used.
_ANSWER_FIELDS = (
    *("answer", "final_answer", "output", "output_text", "response", "completion", "generation"),
    *("reference", "reference_answer", "ground_truth", "expected", "expected_answer"),
    *("expected_output", "expected_response", "expected_facts", "result", "text", "content"),
)
_LOOKS_LIKE_A_LIST = re.compile(r"""\s*\[\s*(?:(?:['"]|None|null|nan).*)?\]\s*""", re.S)
# numpy writes no commas between its items.
_ITEM = re.compile(r"""\s*('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|None|null|nan)\s*,?\s*""", re.S)


def unwrapped_reference(cell: str | None) -> str | None:
    """A reference with a second field asks for that field too, so it stays JSON."""
    return unwrapped_answer(cell) if len(_fields_of(cell)) == 1 else cell


def unwrapped_answer(cell: str | None) -> str | None:
    """An answer may have more fields beside it, such as its sources."""
    fields = _fields_of(cell)
    name = _answer_field(fields)
    return cell if name is None or is_nested(fields[name]) else as_text(fields[name])


def wrapped_columns(answers: Sequence[str], references: Sequence[str]) -> tuple[bool, bool]:
    """Whether to unwrap the answers, and whether the references, from a sample of each."""
    if _is_most([unwrapped_reference(cell) != cell for cell in references]):
        return True, True
    asks_for_json = any(map(_fields_of, references))
    are_answers_wrapped = _is_most([unwrapped_answer(cell) != cell for cell in answers])
    return are_answers_wrapped and not asks_for_json, False


def require_comparable(answers: Sequence[str], references: Sequence[str], column: str) -> None:
    """Refuses prose answers with object references: every run would score 0, and none fail."""
    names = [_answer_field(_fields_of(cell)) for cell in references]
    are_answers_prose = answers and not any("{" in answer for answer in answers)
    if are_answers_prose and _is_most([name is not None for name in names]):
        name = next(filter(None, names))
        raise InputError(
            f'The references in "{column}" are objects with the field "{name}", and the answers '
            f"are plain text. Pass --reference-column {column}.{name}. If the answers should be "
            "such objects too, pass --log-format none."
        )


def _fields_of(cell: str | None) -> dict[Any, Any]:
    value = decoded(cell or "")
    return value if isinstance(value, dict) else {}


def _answer_field(fields: dict[Any, Any]) -> str | None:
    names = {str(name).lower(): name for name in fields}
    return next((names[name] for name in _ANSWER_FIELDS if name in names), None)


def _is_most(flags: Sequence[bool]) -> bool:
    return sum(flags) > len(flags) / 2


def parse_list(cell: str) -> list[str | None] | None:
    """None unless the cell is a list of texts."""
    inside, position = cell.strip()[1:-1].strip(), 0
    items: list[str | None] = []
    while position < len(inside):
        item = _ITEM.match(inside, position)
        if item is None:
            return None
        try:
            items.append(well_formed(_literal(item[1])) if item[1][0] in "'\"" else None)
        except (ValueError, SyntaxError):
            return None
        position = item.end()
    return items


def _literal(quoted: str) -> str:
    try:
        return str(DECODER.decode(quoted))
    except ValueError:
        return str(ast.literal_eval(quoted))


def is_list(text: str | None) -> bool:
    return text is not None and _LOOKS_LIKE_A_LIST.fullmatch(text) is not None
