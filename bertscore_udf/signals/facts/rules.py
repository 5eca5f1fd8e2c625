"""What BERTScore is blind to: a wrong number, date or negation, and required or banned terms.

The checks advise. They never change a score.
"""

import hashlib
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import ClassVar

import regex

from bertscore_udf.config import SignalSettings
from bertscore_udf.signals.base import Batch, Evidence, Measurement, Signal
from bertscore_udf.signals.facts.dates import Date, may_hold_date, take_dates, unmatched_dates
from bertscore_udf.signals.facts.negation import Polarity, find_polarity, flipped, may_deny
from bertscore_udf.signals.facts.numbers import (
    HINTED,
    NUMBER_WORDS,
    STATED,
    Number,
    find_numbers,
    swapped_numbers,
    unmatched_numbers,
)

FACT_FLAGS = {
    "number": "a number differs",
    "date": "a date differs",
    "negation": "a negation differs",
    "term": "a required or banned term",
}
_MOST_KEPT = 5
_MOST_CHARACTERS = 60
_CACHED_UNDER = 2_000  # characters
_WORD = re.compile("[a-z]+")
_DIGIT = re.compile(r"\d")
_LIST_MARK = re.compile(r"^ {0,8}\(?\d\d?[.)] ", re.M)
_SPACED_LETTER = r"[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]"


class _Facts:
    """What a text states. Most state nothing, so each kind is read only when it is needed."""

    def __init__(self, text: str, english: bool) -> None:
        self._text, self._english = unicodedata.normalize("NFKC", text), english
        self.words = frozenset(_WORD.findall(self._text.lower()) if english else ())
        has_digit = _DIGIT.search(self._text) is not None
        self.may_count = has_digit or not self.words.isdisjoint(NUMBER_WORDS)
        self._rest = _LIST_MARK.sub("; ", self._text) if "\n" in text else self._text
        self.dates: list[Date] = []
        if may_hold_date(self._rest, self.words):
            self.dates, self._rest = take_dates(self._rest, english)

    @cached_property
    def numbers(self) -> list[Number]:
        return find_numbers(self._rest, self._english)

    @cached_property
    def polarity(self) -> Polarity:
        return find_polarity(self._text)


@dataclass(frozen=True)
class FactChecks(Signal):
    name: ClassVar = "facts"
    flags: ClassVar = FACT_FLAGS

    facts: bool = True
    required: Sequence[str] = ()
    banned: Sequence[str] = ()
    pooled: bool = False  # the references are passages: what the candidate leaves out is no fault

    @classmethod
    def configured(cls, settings: SignalSettings, pooled: bool) -> list["FactChecks"]:
        chosen = settings.fact_checks, settings.required_terms, settings.banned_terms
        return [cls(*chosen, pooled)] if any(chosen) else []

    @property
    def signature(self) -> str:
        chosen = self.facts, sorted(self.required), sorted(self.banned), self.pooled
        return f"{super().signature}|{hashlib.sha256(repr(chosen).encode()).hexdigest()[:8]}"

    def measure(self, batch: Batch) -> list[Measurement]:
        return [Measurement(flags={**self.check(*answer)}) for answer in batch.answers]

    def check(
        self, candidate: str, references: Sequence[str], language: str
    ) -> dict[str, Evidence]:
        """The flags raised, each with what differed. One that any reference clears is dropped."""
        found = [self._against(candidate, reference, language == "en") for reference in references]
        return {
            flag: Evidence(*(_brief(side) for side in evidence))
            for flag, evidence in found[0].items()
            if all(flag in each for each in found)
        }

    def _against(self, candidate: str, reference: str, english: bool) -> dict[str, Evidence]:
        found = {}
        if self.facts and candidate != reference:
            ours, theirs = _facts(candidate, english), _facts(reference, english)
            if ours.may_count or theirs.may_count:
                found["number"] = self._numbers(ours, theirs)
            if ours.dates or theirs.dates:
                found["date"] = self._dates(ours, theirs, english)
            if may_deny(ours.words, theirs.words):
                found["negation"] = Evidence(*flipped(ours.polarity, theirs.polarity))
        if self.required or self.banned:
            found["term"] = self._terms(candidate, reference)
        return {flag: evidence for flag, evidence in found.items() if any(evidence)}

    def _numbers(self, ours: _Facts, theirs: _Facts) -> Evidence:
        extra = unmatched_numbers(ours.numbers, theirs.numbers + _date_parts(theirs))
        lost = unmatched_numbers(theirs.numbers, ours.numbers + _date_parts(ours))
        counted = extra if self.pooled else extra + lost
        if not (extra and lost) and all(n.certainty < STATED for n in counted):
            extra, lost = swapped_numbers(ours.numbers, theirs.numbers)
        return Evidence([n.text for n in extra], [n.text for n in lost])

    def _dates(self, ours: _Facts, theirs: _Facts, english: bool) -> Evidence:
        extra = unmatched_dates(ours.dates, theirs.dates)
        lost = unmatched_dates(theirs.dates, ours.dates)
        counted = extra if self.pooled else extra + lost
        # Outside English, a date that seems absent may be spelled with a month's name.
        absent = english and any(not date.faint for date in counted)
        clash = any(bool(a.weekday) == bool(b.weekday) for a in extra[:20] for b in lost[:20])
        if not (clash or absent):
            return Evidence([], [])
        return Evidence([date.text for date in extra], [date.text for date in lost])

    def _terms(self, candidate: str, reference: str) -> Evidence:
        ours, theirs, find = _folded(candidate), _folded(reference), self._patterns
        return Evidence(
            [term for term in self.banned if find[term].search(ours)],
            [t for t in self.required if find[t].search(theirs) and not find[t].search(ours)],
        )

    @cached_property
    def _patterns(self) -> dict[str, regex.Pattern[str]]:
        def whole_words(term: str) -> regex.Pattern[str]:
            edge = rf"(?:(?<!{_SPACED_LETTER})|(?!{_SPACED_LETTER}))"
            return regex.compile(edge + regex.escape(_folded(term)) + edge, regex.V1)

        return {term: whole_words(term) for term in (*self.required, *self.banned)}


_cached_facts = lru_cache(maxsize=1024)(_Facts)


def _facts(text: str, english: bool) -> _Facts:
    return _cached_facts(text, english) if len(text) < _CACHED_UNDER else _Facts(text, english)


def _date_parts(facts: _Facts) -> list[Number]:
    """A lone "2031" is no new number beside "3 March 2031"."""
    parts = {part for date in facts.dates for reading in date.readings for part in reading if part}
    return [Number("", (float(part),), HINTED) for part in parts]


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _brief(found: list[str]) -> list[str]:
    return [text[:_MOST_CHARACTERS] for text in dict.fromkeys(found)][:_MOST_KEPT]
