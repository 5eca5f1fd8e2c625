"""What a comparator takes and what it returns."""

from collections.abc import Callable
from typing import Literal, NamedTuple

# With "undecided", the answer states no single value that can be compared with the reference.
Result = Literal["equal", "different", "close", "undecided"]
_MAX_QUOTED_CHARACTERS = 60
_REASONS: dict[Result, str] = {
    "equal": "The answer gives {given}, which matches the reference.",
    "different": "The answer gives {given}, and the reference is {wanted}.",
    "close": "The answer gives {given}, which is close to the reference, {wanted}.",
}


class Row(NamedTuple):
    question: str
    answer: str
    reference: str
    language: str
    tolerance: float | None  # relative: 0.01 is 1%


class Comparison(NamedTuple):
    result: Result
    reason: str
    differing_fields: tuple[str, ...] = ()  # JSON only
    # JSON only: the path, the answer's text and the reference's text of each free-text field that
    # is worded differently. The result leaves these out, so the caller must grade them.
    prose_fields: tuple[tuple[str, str, str], ...] = ()


UNDECIDED = Comparison("undecided", "")


def equal_to(wanted: object) -> Callable[[object], Result]:
    return lambda given: "equal" if given == wanted else "different"


def explained(result: Result, given: str, wanted: str) -> Comparison:
    return Comparison(result, _REASONS[result].format(given=_brief(given), wanted=_brief(wanted)))


def _brief(text: str) -> str:
    text = " ".join(text.split()).rstrip(".")
    return text if len(text) <= _MAX_QUOTED_CHARACTERS else text[:_MAX_QUOTED_CHARACTERS] + "…"
