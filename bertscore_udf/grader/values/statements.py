"""Finds the one value that an answer states, among all the values that it mentions.

The rules are the same for every kind of value. A comparator supplies the mentions, and a function
that compares one of them with the reference.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

from bertscore_udf.grader.values import cues
from bertscore_udf.grader.values.comparison import UNDECIDED, Comparison, Result, explained
from bertscore_udf.signals.facts.finals import ANSWER_MARK

_MATCH = object()  # the identity of every mention that matches the reference
_CUE_CHARACTERS = 40  # a cue is looked for this far on each side of a mention
_MAX_VALUES_BESIDE_AN_OPENING = 3  # with more, the answer may only be quoting its passages


class Mention(NamedTuple):
    start: int
    end: int
    value: Any  # hashable
    # True for a figure of the question, say. It counts only after a mark such as "Answer:".
    is_background: bool = False


def without_echo(answer: str, question: str) -> str:
    """Drops a copy of the question, and any further question that the model went on to invent."""
    if len(question.split()) > 2:
        start = answer.lower().find(question.lower().strip())
        if start >= 0:
            answer = answer[:start] + answer[start + len(question.strip()) :]
    answered = cues.NEXT_QUESTION.split(answer, maxsplit=1)[0]
    has_result = answered != answer and (
        ANSWER_MARK.search(answered) or cues.CALCULATION.search(answered)
    )
    return (answered if has_result else answer).strip()


def compare_stated(
    text: str, mentions: Sequence[Mention], compare: Callable[[Any], Result], reference: str
) -> Comparison:
    """`compare` takes a mention's value. It may leave that value undecided."""
    if not mentions:
        return UNDECIDED
    result_of = cache(compare)

    def identity(mention: Mention) -> Hashable:
        """The spellings and roundings of the reference's value count as one value."""
        is_match = result_of(mention.value) in ("equal", "close")
        return _MATCH if is_match else mention.value

    answer = _Answer(text, identity)
    asserted = answer.asserted(mentions)
    stated = answer.stated(asserted)
    guesses = answer.guesses(asserted, stated)
    if guesses:
        if any(result_of(guess.value) == "undecided" for guess in guesses):
            return UNDECIDED
        quoted = ", ".join(dict.fromkeys(text[guess.start : guess.end] for guess in guesses))
        return explained("different", f"several values ({quoted})", reference)
    if not stated or result_of(stated[-1].value) == "undecided" or answer.count(stated) > 1:
        return UNDECIDED
    final = next((mention for mention in stated if result_of(mention.value) == "equal"), stated[-1])
    return explained(result_of(final.value), text[final.start : final.end], reference)


class _Answer:
    def __init__(self, text: str, identity: Callable[[Mention], Hashable]) -> None:
        self._text, self._identity = text, identity
        self._sentence_ends = [end.end() for end in cues.SENTENCE_END.finditer(text)]

    def count(self, mentions: Sequence[Mention]) -> int:
        """How many distinct values the mentions have."""
        return len(set(map(self._identity, mentions)))

    def asserted(self, mentions: Sequence[Mention]) -> list[Mention]:
        """Without those that the answer denies, asks about, or later takes back."""
        retractions = cues.RETRACTION.finditer(self._text, mentions[0].end)
        retracted_until = max((retraction.start() for retraction in retractions), default=0)
        return [
            mention
            for mention in mentions
            if mention.start >= retracted_until
            and not cues.DENIAL_BEFORE.search(self._before(mention))
            and not cues.DENIAL_AFTER.match(self._after(mention))
            and not self._is_in_a_question(mention)
        ]

    def stated(self, mentions: list[Mention]) -> list[Mention]:
        """The mentions in the place where the answer gives its result."""
        marked = self._after_last(ANSWER_MARK, mentions)
        if marked:
            return self._main_clause(marked)
        mentions = [mention for mention in mentions if not mention.is_background]
        mentions = self._without(cues.ASIDE, mentions)
        if self.count(mentions) <= 1:
            return mentions
        concluded = self._after_last(cues.CONCLUSION, mentions)
        if concluded and self._sentence(concluded[0]) == self._sentence(mentions[-1]):
            return self._main_clause(concluded)
        first, last = (self._in_sentence_of(mentions[index], mentions) for index in (0, -1))
        if cues.CALCULATION.search(self._text, mentions[0].start):
            return self._main_clause(last)
        later = mentions[len(first) :]
        if self._sentence(first[0]) > 2 or self.count(later) > _MAX_VALUES_BESIDE_AN_OPENING:
            return []
        opening = self._main_clause(first)
        # The opening may be background, with the right answer after it.
        is_overruled = _MATCH in set(map(self._identity, later)) - set(map(self._identity, opening))
        return [*opening, *later] if is_overruled else opening

    def guesses(self, mentions: list[Mention], stated: list[Mention]) -> list[Mention]:
        """The stated value and its alternatives, if it has any: "41 or 42", "41, 42, 43"."""
        if not stated:
            return []
        index = mentions.index(stated[0])
        guesses = stated[:1]
        if index and not mentions[index - 1].is_background and self._is_hedged(stated[0]):
            guesses.insert(0, mentions[index - 1])
        for previous, mention in pairwise(mentions[index:]):
            is_listed = previous is guesses[-1] and self._are_listed(previous, mention)
            if is_listed or self._is_hedged(mention) or self._is_restated(stated[0], mention):
                guesses.append(mention)
        return guesses if self.count(guesses) > 1 else []

    def _are_listed(self, previous: Mention, mention: Mention) -> bool:
        gap = self._text[previous.end : mention.start]
        is_item = cues.SEPARATOR.fullmatch(gap) and cues.END_OF_ITEM.match(self._after(mention))
        is_range = gap == " and " and self._before(previous).lower().endswith("between ")
        return bool(is_item or is_range or cues.OR.fullmatch(gap))

    def _is_hedged(self, mention: Mention) -> bool:
        return cues.HEDGE.search(self._before(mention)) is not None

    def _is_restated(self, stated: Mention, mention: Mention) -> bool:
        """Whether two sentences differ only in their values: "It is 41. It is 42." """
        frames = {
            (
                cues.SENTENCE_END.split(self._before(member))[-1].strip(),
                cues.SENTENCE_END.split(self._after(member))[0],
            )
            for member in (stated, mention)
        }
        return len(frames) == 1

    def _after_last(self, cue: re.Pattern[str], mentions: list[Mention]) -> list[Mention]:
        """The mentions that follow the last cue that has any in the rest of its sentence."""
        ends = [mention.end for mention in mentions]
        for match in reversed(list(cue.finditer(self._text))):
            index = bisect_right(ends, match.end())
            if index == len(mentions):
                continue
            gap_end = min(mentions[index].start, match.end() + _CUE_CHARACTERS)
            gap = self._text[match.end() : gap_end]
            is_next = not gap.strip()  # as when the value has a line of its own
            if is_next or self._sentence(mentions[index]) == self._sentence_at(match.end()):
                return self._in_sentence_of(mentions[index], mentions[index:])
        return []

    def _main_clause(self, mentions: list[Mention]) -> list[Mention]:
        """Of one sentence's mentions, those that are no reason, remark or step of a calculation."""
        mentions = self._without(cues.SIDE_CLAUSE, mentions)
        equals_at = max(self._text.rfind(sign, 0, mentions[-1].start) for sign in "=≈")
        if equals_at > mentions[0].start:
            mentions = [mention for mention in mentions if mention.start > equals_at]
        return [mention for mention in mentions if not mention.is_background] or mentions

    def _without(self, cue: re.Pattern[str], mentions: list[Mention]) -> list[Mention]:
        """Drops the mentions inside the cue's matches, unless that leaves none."""
        if len(mentions) < 2:
            return mentions
        bounds = [bound for match in cue.finditer(self._text) for bound in match.span()]
        outside = [mention for mention in mentions if bisect_right(bounds, mention.start) % 2 == 0]
        return outside or mentions

    def _is_in_a_question(self, mention: Mention) -> bool:
        index, ends = self._sentence(mention), self._sentence_ends
        return index < len(ends) and self._text[ends[index] - 1] in "?？"

    def _in_sentence_of(self, member: Mention, mentions: list[Mention]) -> list[Mention]:
        sentence = self._sentence(member)
        return [mention for mention in mentions if self._sentence(mention) == sentence]

    def _sentence(self, mention: Mention) -> int:
        return self._sentence_at(mention.end - 1)

    def _sentence_at(self, position: int) -> int:
        return bisect_right(self._sentence_ends, position)

    def _before(self, mention: Mention) -> str:
        return self._text[max(0, mention.start - _CUE_CHARACTERS) : mention.start]

    def _after(self, mention: Mention) -> str:
        return self._text[mention.end : mention.end + _CUE_CHARACTERS]
