"""A record's answer and references: unwrapped, split and cleaned."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from bertscore_udf.encoder.texts import well_formed
from bertscore_udf.metric.statuses import ERROR, MALFORMED, REFUSED, TOOL_CALL
from bertscore_udf.redaction import without_credentials
from bertscore_udf.rows.logs.cleaning import clean_text
from bertscore_udf.rows.logs.shapes import CUT_OFF, SHAPES_OF, TROUBLE
from bertscore_udf.rows.logs.unwrapping import Response, signs_of, unwrap
from bertscore_udf.rows.logs.wrappers import (
    is_list,
    parse_list,
    unwrapped_answer,
    unwrapped_reference,
)
from bertscore_udf.rows.paths import NESTED, decoded

MOST_RAW_CHARACTERS = 10_000
_SHORTEST_SECRET = 12
_AN_ERROR = re.compile(
    r"""\s*(?:Traceback \(|[\w.]*(?:Error|Exception)(?: code)?:"""
    r"""|[{\[].*["'](?:error|headers)\\*["'])""",
    re.S,
)


class PairRules(NamedTuple):
    """What holds for all records of an input."""

    log_format: str | None = None  # None where the answers are plain text
    keeps_plain_text: bool = False  # beside responses
    clean: tuple[str, ...] = ()
    has_lists: bool = False  # of references, in one cell
    separator: str | None = None
    is_golden: bool = False
    has_wrapped_answers: bool = False  # such as {"answer": "…"}
    has_wrapped_references: bool = False


class Texts(NamedTuple):
    candidate: str | None  # for an error or a malformed row, its body
    references: list[str | None]
    status: str | None = None  # None for a row to be scored
    is_cut_off: bool = False
    logged: str | None = None  # the answer before cleaning, if that changed it
    problem: str | None = None


def extract_texts(
    answer: str | None, cells: Sequence[str | None], beside: dict[str, Any], rules: PairRules
) -> Texts:
    """`cells` are the references as written, and `beside` the columns that may tell of an error."""
    body = answer and answer.removeprefix(NESTED)
    text, status, signs, problem = body, None, frozenset[str](), None
    if rules.log_format:
        response = unwrap(body) if body else Response(None)
        if response.shape not in SHAPES_OF.get(rules.log_format, [response.shape]):
            response = response._replace(text=None)
        if rules.keeps_plain_text and body == answer and not (response.shape or response.signs):
            response = Response(body)
        signs = response.signs | signs_of(
            {key: decoded(value) for key, value in beside.items() if value}
        )
        text = response.text and well_formed(response.text)
        if ERROR in signs or (TROUBLE in signs and not text):
            status = ERROR
        elif text is None and body and body.strip():
            status, problem = MALFORMED, "has a body that is not JSON, or of no known shape"
        else:
            status = next((sign for sign in (REFUSED, TOOL_CALL) if sign in signs), None)
    elif body != answer:
        status, problem = MALFORMED, "has an object or a list where a text belongs"

    if rules.has_wrapped_answers and status is None:
        text = unwrapped_answer(text)
    if rules.has_wrapped_references:
        cells = [unwrapped_reference(cell) for cell in cells]
    references = _split(cells, text, rules)
    if status in (ERROR, MALFORMED):
        return Texts(body and safe_to_keep(body), references, status, problem=problem)
    if text and _AN_ERROR.match(text) and text not in references:
        text = without_credentials(text)
    cleaned = [reference and clean_text(reference, rules.clean) for reference in references]
    if any(reference and not left for reference, left in zip(references, cleaned, strict=True)):
        # Cleaning would empty a reference, so this row is not cleaned.
        return Texts(text, references, status, CUT_OFF in signs)
    bare = clean_text(text, rules.clean) if text and not status else text
    return Texts(bare, cleaned, status, CUT_OFF in signs, None if bare == text else text)


def safe_to_keep(body: str) -> str:
    # Secrets are hidden before the text is cut, as a secret that was cut might not be recognised.
    return without_credentials(body[: 2 * MOST_RAW_CHARACTERS])[:MOST_RAW_CHARACTERS]


def without_secrets(value: str | None, is_prose: bool) -> str | None:
    """A kept column may be a request's headers, and a prompt the whole request."""
    if not value or len(value) < _SHORTEST_SECRET or (is_prose and value.lstrip()[:1] not in "{["):
        return value
    return without_credentials(value)


def _split(cells: Sequence[str | None], answer: str | None, rules: PairRules) -> list[str | None]:
    references = list(cells)
    # If the answer is a list too, the task is to write a list, so the reference stays one text.
    if rules.has_lists and (len(references) == 1 or rules.is_golden) and not is_list(answer):
        lists = (parse_list(cell) if cell and is_list(cell) else None for cell in cells)
        references = [
            item
            for cell, items in zip(cells, lists, strict=True)
            for item in ([cell] if items is None else items)
        ]
    if mark := rules.separator:
        references = [
            part.strip(" ") for text in references if text is not None for part in text.split(mark)
        ]
    return list(dict.fromkeys(references)) if rules.is_golden else references
