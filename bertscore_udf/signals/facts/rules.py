"""What BERTScore is blind to: a wrong number, date or negation, and required or banned terms.

They lower `correct`, and never change precision, recall or F1.
"""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import ClassVar

import regex

from bertscore_udf.config import SignalSettings
from bertscore_udf.encoder.texts import normalised
from bertscore_udf.metric.settings import ScorerSettings
from bertscore_udf.signals.base import Batch, Evidence, Measurement, Signal
from bertscore_udf.signals.facts.asides import plain_figures, without_asides
from bertscore_udf.signals.facts.dates import Date, may_hold_date, take_dates, unmatched_dates
from bertscore_udf.signals.facts.finals import figure_asked_for, final_figures, is_figure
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
from bertscore_udf.signals.facts.opposites import opposites
from bertscore_udf.signals.words import UNSPACED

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
_SPACED_LETTER = rf"[\w--[{UNSPACED}]]"


class _Facts:
    """What a text states. Most state nothing, so each kind is read only when it is needed."""

    def __init__(self, text: str, english: bool) -> None:
        self.text, self._english = plain_figures(text), english
        self.words = frozenset(_WORD.findall(self.text.lower()) if english else ())
        has_digit = _DIGIT.search(self.text) is not None
        self.may_count = has_digit or not self.words.isdisjoint(NUMBER_WORDS)
        self._rest = without_asides(self.text) if has_digit else self.text
        self.dates: list[Date] = []
        if may_hold_date(self._rest, self.words):
            self.dates, self._rest = take_dates(self._rest, english)

    @cached_property
    def numbers(self) -> list[Number]:
        return find_numbers(self._rest, self._english)

    @cached_property
    def polarity(self) -> Polarity:
        return find_polarity(self.text)


@dataclass(frozen=True)
class FactChecks(Signal):
    name: ClassVar = "facts"
    version: ClassVar = 4
    flags: ClassVar = FACT_FLAGS
    is_pure: ClassVar = True
    ignores_markdown: ClassVar = True

    facts: bool = True
    required: Sequence[str] = ()
    banned: Sequence[str] = ()
    pooled: bool = False  # the references are passages: what the candidate leaves out is no fault

    @classmethod
    def configured(cls, settings: SignalSettings, scorer: ScorerSettings) -> list["FactChecks"]:
        chosen = settings.fact_checks, settings.required_terms, settings.banned_terms
        return [cls(*chosen, scorer.references == "pooled")] if any(chosen) else []

    @property
    def signature(self) -> str:
        chosen = self.facts, sorted(self.required), sorted(self.banned), self.pooled
        return f"{super().signature}|{hashlib.sha256(repr(chosen).encode()).hexdigest()[:8]}"

    def measure(self, batch: Batch) -> list[Measurement]:
        found = (self.check(a.candidate, a.references, a.language) for a in batch.answers)
        return [Measurement(flags={**flags}) for flags in found]

    def check(
        self, candidate: str, references: Sequence[str], language: str
    ) -> dict[str, Evidence]:
        """The flags raised, each with what differed. One that any reference clears is dropped."""
        found = [self._against(candidate, reference, language == "en") for reference in references]
        return {
            flag: Evidence(_brief(evidence.candidate), _brief(evidence.reference))
            for flag, evidence in found[0].items()
            if all(flag in each for each in found)
        }

    def _against(self, candidate: str, reference: str, english: bool) -> dict[str, Evidence]:
        found = {}
        if self.facts and candidate != reference:
            ours, theirs = _facts(candidate, english), _facts(reference, english)
            if (
                theirs.may_count
                and not self.pooled
                and (wanted := figure_asked_for(reference, english))
            ):
                stated = final_figures(ours.text, english)
                if not any(is_figure(each, wanted) for each in stated):
                    found["number"] = Evidence([each.text for each in stated], [wanted.text])
            elif (ours if self.pooled else theirs).may_count:
                found["number"] = self._numbers(ours, theirs)
            if ours.dates or theirs.dates:
                found["date"] = self._dates(ours, theirs, english)
            if may_deny(ours.words, theirs.words):
                found["negation"] = self._negations(ours, theirs)
            if english and not any(found.get("negation", ())):
                found["negation"] = _opposites(ours, theirs)
        if self.required or self.banned:
            found["term"] = self._terms(candidate, reference)
        return {flag: evidence for flag, evidence in found.items() if any(evidence)}

    def _numbers(self, ours: _Facts, theirs: _Facts) -> Evidence:
        extra = unmatched_numbers(ours.numbers, theirs.numbers + _date_parts(theirs))
        lost = unmatched_numbers(theirs.numbers, ours.numbers + _date_parts(ours))
        # An answer may say more than its reference, but not more than its passages.
        counted = extra if self.pooled else lost
        if not (extra and lost) and all(n.certainty < STATED for n in counted):
            extra, lost = swapped_numbers(ours.numbers, theirs.numbers)
        return Evidence([n.text for n in extra], [n.text for n in lost])

    def _dates(self, ours: _Facts, theirs: _Facts, english: bool) -> Evidence:
        extra = unmatched_dates(ours.dates, theirs.dates)
        lost = unmatched_dates(theirs.dates, ours.dates)
        counted = _without_its_year(extra, theirs) if self.pooled else _without_its_year(lost, ours)
        # Outside English, a date that seems absent may be spelled with a month's name.
        absent = english and any(not date.faint for date in counted)
        clash = any(bool(a.weekday) == bool(b.weekday) for a in extra[:20] for b in lost[:20])
        if not (clash or absent):
            return Evidence([], [])
        return Evidence([date.text for date in extra], [date.text for date in lost])

    def _negations(self, ours: _Facts, theirs: _Facts) -> Evidence:
        denied, denied_there = flipped(ours.polarity, theirs.polarity)
        # A passage denies much that the answer never speaks of.
        return (
            Evidence([], [])
            if self.pooled and not denied and theirs.polarity.is_long
            else Evidence(denied, denied_there)
        )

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


def _opposites(ours: _Facts, theirs: _Facts) -> Evidence:
    found = Evidence(*opposites(ours.text, theirs.text, ours.words, theirs.words))
    if not found.candidate:
        return found
    # "not open" is "closed"; and in a long text the two words may be of different things.
    mine, other = ours.polarity, theirs.polarity
    is_plain = len(mine.negations) == len(other.negations) and not (mine.is_long or other.is_long)
    return found if is_plain else Evidence([], [])


def _without_its_year(dates: list[Date], other: _Facts) -> list[Date]:
    """A lone "1984" agrees with "May 1984"."""
    years = {value for number in other.numbers for value in number.values} if dates else set()
    return [date for date in dates if years.isdisjoint(year for year, _, _ in date.readings)]


def _date_parts(facts: _Facts) -> list[Number]:
    """A lone "2031" is no new number beside "3 March 2031"."""
    parts = {part for date in facts.dates for reading in date.readings for part in reading if part}
    return [Number("", (float(part),), HINTED) for part in parts]


def _folded(text: str) -> str:
    return " ".join(normalised(text, "NFKC").casefold().split())


def _brief(found: list[str]) -> list[str]:
    return [text[:_MOST_CHARACTERS] for text in dict.fromkeys(found)][:_MOST_KEPT]
