"""What changed in a group's answers: their length, status, flags or wording."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress

import numpy as np
import pandas as pd

from bertscore_udf.causes.result import AnswerChange
from bertscore_udf.metric.statuses import EMPTY_CANDIDATE, OK, UNSCORED
from bertscore_udf.stats.significance import p_more_events

Texts = Sequence[tuple[str, str]]  # an answer and its reference

_CHANCE = 0.005  # a low p-value, because about ten kinds of change are tested
_LEAST_RISE = 0.05
_LEAST_LENGTH = 0.1
_OPENING_WORDS = 5
_STRAY = 0.3  # of a text's words
_STOCK = 0.02  # of the answers
_STATUSES = {
    EMPTY_CANDIDATE: "are empty",
    "refused": "are refused",
    "error": "are errors",
    "tool_call": "are tool calls",
}


def answer_changes(
    current: pd.DataFrame,
    earlier: pd.DataFrame,
    flag_meanings: Mapping[str, str],
    texts: tuple[Texts, Texts],
) -> list[AnswerChange]:
    """Takes the group's rows and their earlier counterparts. The largest change comes first."""
    if current.empty or earlier.empty:
        return []
    sides, changes = (current, earlier), [*_length(current, earlier)]
    for status in (EMPTY_CANDIDATE, *UNSCORED):
        shares = (_by_reference(rows, rows["status"] == status) for rows in sides)
        changes += _rise(status, _STATUSES.get(status, f"have the status {status}"), *shares)
    flags, earlier_flags = (rows["flags"].str.get_dummies(",") for rows in sides)
    for flag in flags:
        what = "cut off" if flag == "cut_off" else f"flagged ({flag_meanings.get(flag, flag)})"
        before = _by_reference(earlier, earlier_flags.get(flag, 0))
        changes += _rise(flag, f"are {what}", _by_reference(current, flags[flag]), before)
    changes += _stock_phrase(*texts) or _stock_opening(*texts) or _stock_answer(current, earlier)
    return sorted(changes, key=lambda change: -abs(change.after - change.before))


def _by_reference(rows: pd.DataFrame, values: object) -> list[float]:
    return list(rows.assign(value=values).groupby("cluster")["value"].mean().dropna())


def _rise(
    kind: str, what: str, current: Sequence[float], earlier: Sequence[float]
) -> list[AnswerChange]:
    if not (sum(current) and earlier):
        return []
    after, before = sum(current) / len(current), sum(earlier) / len(earlier)
    squares = sum(value**2 for value in (*current, *earlier))
    chance = len(current) / (len(current) + len(earlier))
    p_value = p_more_events(sum(current), sum(earlier), squares, chance)
    if after - before < _LEAST_RISE or p_value > _CHANCE:
        return []
    return [AnswerChange(kind, before, after, f"{after:.0%} {what}, up from {before:.0%}")]


def _length(current: pd.DataFrame, earlier: pd.DataFrame) -> Iterator[AnswerChange]:
    """Compares the answers' lengths, each divided by the length of its reference."""
    from scipy import stats  # slow to import, and a run without a report never needs it

    now, were = (_by_reference(rows, rows["length"].clip(upper=20)) for rows in (current, earlier))
    if (
        min(len(now), len(were)) >= 5
        and stats.ks_2samp(now, were, method="asymp").pvalue <= _CHANCE
    ):
        after, before = float(np.mean(now)), float(np.mean(were))
        if abs(growth := after / before - 1) >= _LEAST_LENGTH:
            kind = "longer" if growth > 0 else "shorter"
            yield AnswerChange(kind, before, after, f"they are {abs(growth):.0%} {kind}")


def _stock_phrase(current: Texts, earlier: Texts) -> list[AnswerChange]:
    """Answers that miss their reference and share words with each other, in whatever wording."""
    now, before = ([_stray_words(*pair) for pair in side] for side in (current, earlier))
    counts, known = (Counter(word for words in side for word in words) for side in (now, before))
    stock = {
        word
        for word, count in counts.items()
        if count >= max(3, _STOCK * len(now)) and known[word] * len(now) <= count * len(before) / 3
    }
    is_stock = [
        [float(len(words & stock) > _STRAY * len(words)) for words in side]
        for side in (now, before)
    ]
    answers = Counter(" ".join(answer.split()) for answer, _ in compress(current, is_stock[0]))
    if not answers:
        return []
    phrase = min(answers, key=lambda answer: (-answers[answer], len(answer)))[:80]
    return _rise("stock_phrase", f"are a stock answer such as “{phrase}”", *is_stock)


def _stray_words(answer: str, reference: str) -> set[str]:
    """An answer's own long words, if it has few of its reference's."""
    words, expected = (set(re.findall(r"\w{4,}", text.lower())) for text in (answer, reference))
    misses = len(expected) > 1 and len(words & expected) <= _STRAY * len(expected)
    return words - expected if misses else set()


def _stock_opening(current: Texts, earlier: Texts) -> list[AnswerChange]:
    def openings(texts: Texts) -> list[str]:
        starts = ([" ".join(text.split()[:_OPENING_WORDS]) for text in pair] for pair in texts)
        return ["" if answer == reference else answer for answer, reference in starts]

    now, before = openings(current), openings(earlier)
    for phrase, _ in Counter(filter(None, now)).most_common(3):
        shares = ([float(opening == phrase) for opening in side] for side in (now, before))
        if changes := _rise("stock_phrase", f"start with “{phrase[:80]}”", *shares):
            return changes
    return []


def _stock_answer(current: pd.DataFrame, earlier: pd.DataFrame) -> list[AnswerChange]:
    """Finds one answer that is given to many questions. It compares hashes, and needs no text."""
    references = current[current["status"] == OK].groupby("candidate_hash")["cluster"].nunique()
    if references.empty or earlier["candidate_hash"].isna().all():
        return []
    answer = references.idxmax()
    shares = (_by_reference(rows, rows["candidate_hash"] == answer) for rows in (current, earlier))
    return _rise("stock_phrase", "are one and the same answer", *shares)
