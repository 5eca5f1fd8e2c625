"""What BERTScore is blind to: a wrong number, date or negation, and required or banned terms.

The checks advise. They never change a score.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import regex

from bertscore_udf.checks import numbers
from bertscore_udf.checks.dates import Date, take_dates, unmatched_dates
from bertscore_udf.checks.negation import Polarity, find_polarity, flipped

FACT_FLAGS = ("number", "date", "negation", "term")
_MOST_KEPT = 5
_MOST_CHARACTERS = 60
_CACHED_UNDER = 2_000  # characters
_LIST_MARK = re.compile(r"^ {0,8}\(?\d\d?[.)] ", re.M)
_SPACED_LETTER = r"[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]"


class Difference(NamedTuple):
    candidate: list[str]
    reference: list[str]


class _Facts(NamedTuple):
    numbers: list[numbers.Number]
    dates: list[Date]
    polarity: Polarity | None


@dataclass(frozen=True)
class FactChecks:
    facts: bool = True
    required: Sequence[str] = ()
    banned: Sequence[str] = ()
    pooled: bool = False  # the references are passages: what the candidate leaves out is no fault

    def check(
        self, candidate: str, references: Sequence[str], language: str
    ) -> dict[str, Difference]:
        """The flags raised, each with what differed. One that any reference clears is dropped."""
        references = ["\n".join(references)] if self.pooled else references
        found = [self._against(candidate, reference, language == "en") for reference in references]
        return {
            flag: Difference(*(_brief(side) for side in difference))
            for flag, difference in found[0].items()
            if all(any(each[flag]) for each in found)
        }

    def _against(self, candidate: str, reference: str, english: bool) -> dict[str, Difference]:
        found = {}
        if self.facts and candidate != reference:
            ours, theirs = _facts(candidate, english), _facts(reference, english)
            found["number"] = self._numbers(ours, theirs)
            found["date"] = self._dates(ours, theirs, english)
            if ours.polarity and theirs.polarity:
                found["negation"] = Difference(*flipped(ours.polarity, theirs.polarity))
        found["term"] = self._terms(candidate, reference)
        return {flag: found.get(flag, Difference([], [])) for flag in FACT_FLAGS}

    def _numbers(self, ours: _Facts, theirs: _Facts) -> Difference:
        extra = numbers.unmatched_numbers(ours.numbers, theirs.numbers + _date_parts(theirs))
        lost = numbers.unmatched_numbers(theirs.numbers, ours.numbers + _date_parts(ours))
        counted = extra if self.pooled else extra + lost
        if not (extra and lost) and all(n.certainty < numbers.STATED for n in counted):
            extra, lost = numbers.swapped_numbers(ours.numbers, theirs.numbers)
        return Difference([n.text for n in extra], [n.text for n in lost])

    def _dates(self, ours: _Facts, theirs: _Facts, english: bool) -> Difference:
        extra = unmatched_dates(ours.dates, theirs.dates)
        lost = unmatched_dates(theirs.dates, ours.dates)
        counted = extra if self.pooled else extra + lost
        # Outside English, a date that seems absent may be spelled with a month's name.
        absent = english and any(not date.faint for date in counted)
        clash = any(bool(a.weekday) == bool(b.weekday) for a in extra[:20] for b in lost[:20])
        if not (clash or absent):
            return Difference([], [])
        return Difference([date.text for date in extra], [date.text for date in lost])

    def _terms(self, candidate: str, reference: str) -> Difference:
        if not (self.required or self.banned):
            return Difference([], [])
        ours, theirs, find = _folded(candidate), _folded(reference), self._patterns
        return Difference(
            [term for term in self.banned if find[term].search(ours)],
            [t for t in self.required if find[t].search(theirs) and not find[t].search(ours)],
        )

    @cached_property
    def _patterns(self) -> dict[str, regex.Pattern[str]]:
        def whole_words(term: str) -> regex.Pattern[str]:
            edge = rf"(?:(?<!{_SPACED_LETTER})|(?!{_SPACED_LETTER}))"
            return regex.compile(edge + regex.escape(_folded(term)) + edge, regex.V1)

        return {term: whole_words(term) for term in (*self.required, *self.banned)}


def _facts(text: str, english: bool) -> _Facts:
    return (_read_cached if len(text) < _CACHED_UNDER else _read)(text, english)


def _read(text: str, english: bool) -> _Facts:
    text = unicodedata.normalize("NFKC", text)
    dates, rest = take_dates(_LIST_MARK.sub("; ", text) if "\n" in text else text, english)
    polarity = find_polarity(text) if english else None
    return _Facts(numbers.find_numbers(rest, english), dates, polarity)


_read_cached = lru_cache(maxsize=1024)(_read)


def _date_parts(facts: _Facts) -> list[numbers.Number]:
    """A lone "2031" is no new number beside "3 March 2031"."""
    parts = {part for date in facts.dates for reading in date.readings for part in reading if part}
    return [numbers.Number("", (float(part),), numbers.HINTED) for part in parts]


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _brief(found: list[str]) -> list[str]:
    return [text[:_MOST_CHARACTERS] for text in dict.fromkeys(found)][:_MOST_KEPT]
