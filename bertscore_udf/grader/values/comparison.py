"""What a comparator takes and what it returns."""

from typing import Literal, NamedTuple

Result = Literal["equal", "different", "close", "mentioned", "absent"]
_MAX_QUOTED_CHARACTERS = 60
_REASONS: dict[Result, str] = {
    "equal": "The answer gives {given}, which matches the reference.",
    "different": "The answer gives {given}, and the reference is {wanted}.",
    "close": "The answer gives {given}, which is close to the reference, {wanted}.",
    "mentioned": "The answer mentions {wanted}, but does not clearly give it as its answer.",
    "absent": "The answer does not give {wanted}, and states no other single value.",
}


class Row(NamedTuple):
    question: str
    answer: str
    reference: str
    language: str
    tolerance: float | None  # relative: 0.01 is 1%


class Comparison(NamedTuple):
    """With `mentioned` and `absent` the comparator abstains: the answer states no single value."""

    result: Result
    reason: str
    differing_fields: tuple[str, ...] = ()  # JSON only
    # JSON only: the path, the answer's text and the reference's text of each free-text field that
    # is worded differently. The result leaves these out, so the caller must grade them.
    prose_fields: tuple[tuple[str, str, str], ...] = ()


def explained(result: Result, given: str, wanted: str) -> Comparison:
    return Comparison(result, _REASONS[result].format(given=_brief(given), wanted=_brief(wanted)))


def _brief(text: str) -> str:
    text = " ".join(text.split()).rstrip(".")
    return text if len(text) <= _MAX_QUOTED_CHARACTERS else text[:_MAX_QUOTED_CHARACTERS] + "…"
