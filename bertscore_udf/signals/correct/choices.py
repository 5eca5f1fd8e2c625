"""An answer's final choice, where the reference is a letter, or a yes or a no."""

import re
from typing import NamedTuple

from bertscore_udf.signals.facts.finals import marked_answer

_SAME = {
    **dict.fromkeys(["yes", "true", "ja", "oui", "sí", "sì", "sim", "да", "是的", "はい"], "yes"),
    **dict.fromkeys(["no", "false", "nein", "non", "não", "нет", "不是", "否", "いいえ"], "no"),
}
_WORDS = "|".join(_SAME)
# "A" and "I" also start sentences, and "no" also stands before a noun.
_LETTER = (
    r"(?<![\w'’.-])(?![AI] (?!is\b|or\b|and\b|seems\b|because\b)[a-z\d])([A-J])(?![\w'’]|[.-]\w)"
)
_YES_OR_NO = (
    rf"(?<![\w-])(?i:(?!(?:no|non) (?!or\b|and\b|i\b|it\b|because\b)\w)({_WORDS}))(?![\w-])"
)
_BARE = re.compile(rf"[\W_]*([a-j]|{_WORDS})[\W_]*", re.I)
_WITH_ITS_TEXT = re.compile(r"\(?([A-J])\) \S")
_RULED_OUT = (
    r"(?i:(?:\bnot|n't|\brules? out|\beliminate|\brather than) (?:be )?(?:option )?)\(?{0}"
    r"|{0}\)? is (?:not|wrong|incorrect)\b"
)
_LISTED = r"{0}(?:[)\]\"']*(?:, ?|,? or |,? and |/| )[(\[\"']*{0})+"


class _Patterns(NamedTuple):
    one: re.Pattern[str]
    ruled_out: re.Pattern[str]
    listed: re.Pattern[str]
    starts_a_line: re.Pattern[str]
    bracketed: re.Pattern[str]


_OF_LETTERS, _OF_WORDS = (
    _Patterns(
        re.compile(one),
        re.compile(_RULED_OUT.format(one)),
        re.compile(_LISTED.format(one)),
        re.compile(rf"^[^\w\n]{{0,4}}{one}", re.M),
        re.compile(rf"\[{one}\]"),
    )
    for one in (_LETTER, _YES_OR_NO)
)


def choice_asked_for(reference: str) -> str | None:
    """A capital letter, "yes" or "no"."""
    found = _BARE.fullmatch(reference) if len(reference) < 12 else None
    found = found or _WITH_ITS_TEXT.match(reference)
    return _name(found[1]) if found else None


def final_choice(answer: str, is_letter: bool) -> str | None:
    """None if it makes no choice, or several at once."""
    patterns = _OF_LETTERS if is_letter else _OF_WORDS
    marked = marked_answer(answer) or ""
    for text in (marked, answer):
        if len(text) < 12 and (bare := _BARE.fullmatch(text)):
            return _name(bare[1])
    if patterns.one.search(marked := patterns.ruled_out.sub(" ", marked)):
        found = patterns.one.findall(patterns.listed.sub(" ; ", marked))
        return _name(found[0]) if found else None
    text = patterns.listed.sub(" ; ", patterns.ruled_out.sub(" ", answer))
    if len(set(patterns.starts_a_line.findall(text))) > 1 and is_letter:  # it goes through them all
        text = patterns.starts_a_line.sub(" ; ", text)
    opening = patterns.starts_a_line.match(text)
    found = patterns.bracketed.findall(text) or (
        [opening[1]] if opening else patterns.one.findall(text)
    )
    return _name(found[-1]) if found else None


def _name(choice: str) -> str:
    return _SAME.get(choice.lower(), choice.upper())
