"""Which text the grader reads as a row's question. `run` and `check` both use this rule."""

import re
from collections.abc import Mapping
from typing import Any

from bertscore_udf.encoder.texts import well_formed
from bertscore_udf.rows.logs.keys import is_sentence
from bertscore_udf.rows.paths import decoded, is_nested

# The text is held only while rows are scored. The tables store its hash.
GRADING_QUESTION, GRADING_QUESTION_HASH = "grading_question", "grading_question_hash"
# The columns that are read without a flag, by the name that each gets in a source's frame.
DETECTED_COLUMNS = {"detected_question": "question", "detected_prompt": "prompt"}

_MAX_CHARACTERS = 10_000
_ID = re.compile(r"[\w.:/#-]*", re.ASCII)
_QUESTION_FIELDS = ("messages", "contents", "question", "query", "prompt", "input")
_TEXT_FIELDS = ("content", "parts", "text")
_MAX_DEPTH = 6


def grading_question(row: Mapping[str, Any], has_prompt_column: bool) -> str | None:
    """`row` may have `prompt`, `question` (of --question-column), `key` and DETECTED_COLUMNS."""
    question = _named(row.get("prompt")) if has_prompt_column else _detected(row)
    # A long prompt has its instructions and passages first, and its question last.
    return well_formed(question or "").strip()[-_MAX_CHARACTERS:] or None


def _named(prompt: str | None) -> str | None:
    """JSON of an unknown shape is taken as it is, since the user has named it."""
    return _text_in(prompt) or prompt


def _detected(row: Mapping[str, Any]) -> str | None:
    if is_sentence(row.get("question")):
        return _named(row["question"])
    for role in DETECTED_COLUMNS:
        text = _text_in(row.get(role))
        if text and not _ID.fullmatch(text.strip()):
            return text
    return row["key"] if is_sentence(row.get("key")) else None


def _text_in(cell: str | None) -> str | None:
    value = decoded(cell or "")
    # "[1, 2, 3]" is a list, but "[Urgent] Where is it?" is a text.
    return _user_text(value, 0) if is_nested(value) else cell


def _user_text(value: Any, depth: int) -> str | None:
    """Of chat messages, the last user turn. Of a request, its messages or its question."""
    if isinstance(value, str):
        return str(value)
    if depth < _MAX_DEPTH and isinstance(value, dict):
        texts = (_user_text(value.get(name), depth + 1) for name in _QUESTION_FIELDS)
        return next(filter(None, texts), None)
    if isinstance(value, list):
        # A tool's result may come as a user turn, and has no text.
        turns = (_words_of(message) for message in reversed(value) if _is_from_user(message))
        return next(filter(None, turns), None)
    return None


def _is_from_user(message: Any) -> bool:
    role = (message.get("role") or message.get("type")) if isinstance(message, dict) else None
    return str(role).lower() in ("user", "human")


def _words_of(message: dict[str, Any]) -> str:
    content = next(filter(None, map(message.get, _TEXT_FIELDS)), None)
    blocks = content if isinstance(content, list) else [content]
    texts = (block.get("text") if isinstance(block, dict) else block for block in blocks)
    return "\n".join(text for text in texts if isinstance(text, str))
