"""What changed in a group's answers: their length, status, flags, language or wording."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import pandas as pd
import pycld2
import regex

from bertscore_udf.causes.result import AnswerChange
from bertscore_udf.metric.statuses import EMPTY_CANDIDATE, OK, UNSCORED
from bertscore_udf.stats.significance import p_more_events

Texts = Sequence[tuple[str, str]]  # an answer and its reference

_CHANCE = 0.005  # some ten things are looked at
_LEAST_RISE = 0.05
_LEAST_LENGTH = 0.1
_OPENING_WORDS = 5
_NOT_LETTERS = regex.compile(r"[^\p{L}\p{M}]+")
_STATUSES = {
    EMPTY_CANDIDATE: "empty",
    "refused": "refused",
    "error": "errors",
    "tool_call": "tool calls",
}


def answer_changes(
    ours: pd.DataFrame,
    theirs: pd.DataFrame,
    flag_meanings: Mapping[str, str],
    texts: tuple[Texts, Texts] = ((), ()),
) -> list[AnswerChange]:
    """Takes the group's rows and their earlier counterparts. The largest change comes first."""
    if ours.empty or theirs.empty:
        return []
    found = [*_length(ours, theirs)]
    for status in (EMPTY_CANDIDATE, *UNSCORED):
        what = f"are {_STATUSES[status]}" if status in _STATUSES else f"have the status {status}"
        found += _rise(
            status, what, *(_by_reference(r, r["status"] == status) for r in (ours, theirs))
        )
    flags = [rows["flags"].str.get_dummies(",") for rows in (ours, theirs)]
    for flag in flags[0]:
        what = (
            "are cut off" if flag == "cut_off" else f"are flagged ({flag_meanings.get(flag, flag)})"
        )
        shares = (
            _by_reference(r, f.get(flag, 0)) for r, f in zip((ours, theirs), flags, strict=True)
        )
        found += _rise(flag, what, *shares)
    foreign = ([float(_is_foreign(*pair)) for pair in own] for own in texts)
    found += _rise("language", "are in another language than the reference", *foreign)
    found += _stock_opening(*texts) or _stock_answer(ours, theirs)
    return sorted(found, key=lambda each: -abs(each.after - each.before))


def _by_reference(rows: pd.DataFrame, values: object) -> list[float]:
    return list(rows.assign(value=values).groupby("cluster")["value"].mean().dropna())


def _rise(
    kind: str, what: str, ours: Sequence[float], theirs: Sequence[float]
) -> list[AnswerChange]:
    if not (sum(ours) and theirs):
        return []
    after, before = sum(ours) / len(ours), sum(theirs) / len(theirs)
    squares = sum(value**2 for value in (*ours, *theirs))
    p_value = p_more_events(sum(ours), sum(theirs), squares, len(ours) / (len(ours) + len(theirs)))
    if after - before < _LEAST_RISE or p_value > _CHANCE:
        return []
    return [AnswerChange(kind, before, after, f"{after:.0%} {what}, up from {before:.0%}")]


def _length(ours: pd.DataFrame, theirs: pd.DataFrame) -> Iterator[AnswerChange]:
    """In tokens for each token of the reference."""
    from scipy import stats  # slow to import, and a run without a report never needs it

    now, earlier = (
        pd.Series(_by_reference(r, r["length"].clip(upper=20)), dtype=float) for r in (ours, theirs)
    )
    if (
        min(len(now), len(earlier)) < 5
        or not stats.ks_2samp(now, earlier, method="asymp").pvalue <= _CHANCE
    ):
        return
    after, before = float(now.mean()), float(earlier.mean())
    if abs(growth := after / before - 1) >= _LEAST_LENGTH:
        kind = "longer" if growth > 0 else "shorter"
        yield AnswerChange(kind, before, after, f"they are {abs(growth):.0%} {kind}")


def _is_foreign(answer: str, reference: str) -> bool:
    found = [
        pycld2.detect(_NOT_LETTERS.sub(" ", text), isPlainText=True) for text in (answer, reference)
    ]
    languages = {details[0][1].partition("-")[0] for _, _, details in found}
    return all(is_sure for is_sure, _, _ in found) and len(languages) > 1


def _stock_opening(ours: Texts, theirs: Texts) -> list[AnswerChange]:
    def openings(texts: Texts) -> list[str]:
        starts = ([" ".join(text.split()[:_OPENING_WORDS]) for text in pair] for pair in texts)
        return ["" if answer == reference else answer for answer, reference in starts]

    now, before = openings(ours), openings(theirs)
    for phrase, _ in Counter(filter(None, now)).most_common(3):
        shares = ([float(each == phrase) for each in own] for own in (now, before))
        if found := _rise("stock_phrase", f"start with “{phrase[:80]}”", *shares):
            return found
    return []


def _stock_answer(ours: pd.DataFrame, theirs: pd.DataFrame) -> list[AnswerChange]:
    """From the answers' hashes, so it needs no text."""
    references = ours[ours["status"] == OK].groupby("candidate_hash")["cluster"].nunique()
    if references.empty or theirs["candidate_hash"].isna().all():
        return []
    shares = (_by_reference(r, r["candidate_hash"] == references.idxmax()) for r in (ours, theirs))
    return _rise("stock_phrase", "are one and the same answer", *shares)
