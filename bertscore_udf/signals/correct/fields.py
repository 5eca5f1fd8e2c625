"""An answer's fields, where the reference is JSON."""

import json
import re
from collections.abc import Iterator
from typing import Any

from bertscore_udf.signals.correct.terms import share_given, terms_of

DEEPEST = 50
_OPENING: dict[type, re.Pattern[str]] = {dict: re.compile(r'\{\s*["}]'), list: re.compile(r"\[")}
_TRIES = 10  # openings in an answer, which may speak before and after its JSON
_PROSE_WORDS, _SAME_PROSE = 6, 0.7
Fields = dict[str, Any]


def fields_asked_for(reference: str) -> tuple[type, Fields] | None:
    """Past DEEPEST levels it is no JSON, but a text."""
    try:
        value = json.loads(reference) if reference[:1] + reference[-1:] in ("{}", "[]") else None
        return (type(value), dict(_fields(value))) if isinstance(value, (dict, list)) else None
    except (ValueError, RecursionError):
        return None


def fields_given(answer: str, kind: type) -> Fields | None:
    """Of the last JSON value of that kind in it."""
    found, at = None, 0
    for _ in range(_TRIES):
        if not (opening := _OPENING[kind].search(answer, at)):
            break
        try:
            value, at = json.JSONDecoder(strict=False).raw_decode(answer, opening.start())
            found = dict(_fields(value))
        except (ValueError, RecursionError):
            at = opening.end()
    return found


def wrong_fields(wanted: Fields, given: Fields) -> list[str]:
    """A field that was not asked for is no fault, but a list's further item is."""
    wrong = [
        name for name, own in wanted.items() if name not in given or not _same(own, given[name])
    ]
    lists = {name[: at.start()] for name in wanted for at in re.finditer(r"\[", name)}
    items = {name[: at.end()] for name in wanted for at in re.finditer(r"\]", name)}
    for name in given.keys() - wanted.keys():
        places = re.finditer(r"\[\d+\]", name)
        if any(name[: at.start()] in lists and name[: at.end()] not in items for at in places):
            wrong.append(name)
    return sorted(wrong)


def _fields(value: Any, name: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    if depth > DEEPEST:
        raise RecursionError
    if isinstance(value, dict) and value:
        for key, own in value.items():
            yield from _fields(own, f"{name}.{key}" if name else key, depth + 1)
    elif isinstance(value, list) and value:
        for at, own in enumerate(value):
            yield from _fields(own, f"{name}[{at}]", depth + 1)
    else:
        yield name or "(all)", value


def _same(wanted: Any, given: Any) -> bool:
    if not (isinstance(wanted, str) and isinstance(given, str)):
        return bool(wanted == given and isinstance(wanted, bool) == isinstance(given, bool))
    if (terms := terms_of(wanted)).words >= _PROSE_WORDS:  # a sentence may be reworded a little
        figures = {term for term in terms.counts if not term.isalpha()}
        own = terms_of(given)
        return share_given(terms, own) >= _SAME_PROSE and figures <= own.counts.keys()
    return wanted.casefold().split() == given.casefold().split()
