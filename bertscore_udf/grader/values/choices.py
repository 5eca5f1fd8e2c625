"""Compares choices: a yes or a no, a lettered option, or a set of options."""

import re

from bertscore_udf.grader.values import cues
from bertscore_udf.grader.values.comparison import UNDECIDED, Comparison, Row, equal_to
from bertscore_udf.grader.values.statements import Mention, compare_stated, without_echo

_YES = "yes true ja oui sí sì evet да نعم हाँ 是的 是 对 はい 네 예 wahr vrai verdadero"
_NO = "no false nein non não nej hayır нет لا नहीं 不是 不对 否 いいえ 아니요 아니오 falsch falso"
_IS_YES = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)
# Elsewhere these are other words: a SIM card, or German for "never".
_IS_YES_IN = {
    "pt": {"sim": True},
    "pl": {"tak": True, "nie": False},
    "nl": {"nee": False},
    "fr": {"faux": False},
}
_WORDS = "|".join([*_IS_YES, *(word for words in _IS_YES_IN.values() for word in words)])
# These words are a choice only where they end a phrase: not in "no idea" or "No. 5".
_YES_OR_NO = re.compile(
    rf"(?<![\w-])(?P<negated>not (?=true|false))?(?P<word>{_WORDS})(?!(?<=no)\. ?\d)"
    r"(?=[^\w -]|$|(?<=\Ayes) "
    r"| [^\w$€£]| (?:or|oder|ou|and|because|since|as|but|it|i|you|we|they|the|there)\b)",
    re.I,
)

_LETTER = r"(?<![A-Za-zÀ-ž\d'’°/&.-])[A-J](?![A-Za-zÀ-ž\d'’+#&]|[.-][A-Za-z\d])"
_LETTERS = re.compile(rf"{_LETTER}(?:\)?(?:[,、;] ?|,? ?(?:{cues.AND}) ?| )\(?{_LETTER}){{0,9}}")
# "A" and "I" also start sentences.
_IS_A_WORD = re.compile(r"[AI] (?!(?:is|or|and|seems|because|since|as|fits|would be)\b)[a-z\d]")
# Lower-case and run-together letters are choices only alone, or after a mark.
_INFORMAL_LETTERS = re.compile(
    r"(?:\A|(?i:answers?|option|choice)(?: is| are|:) |答案[是为:：])"
    r"\(?([a-j](?:, ?[a-j])*(?=\)|[.!]?$)|[A-J]{2,8}(?=[.!。)]?$|[.,] ))",
    re.M,
)
_REFERENCE_LETTERS = re.compile(r"[(\[]?([a-j](?:(?:, ?|,? and |;| )[a-j])*)[)\].]?", re.I)
_LETTERS_IN_ORDER = re.compile("A?B?C?D?E?F?G?")  # most abbreviations are not in order
_REFERENCE_WITH_TEXT = re.compile(r"\(?([A-Ja-j](?=\))|[A-E](?=[.:]))[).:] (?![A-Z]\.)(\S.*)")
_LINE_LABEL = re.compile(r"^\(?([A-J])[).:] ", re.M)
_OPTION_TEXT = re.compile(r"(?<=\b[A-J][):] )[\w ]{1,40}(?![\w )])")  # "B) Vitamin C"
_OPTION_LABEL = re.compile(r"(?<!\S)\(?([A-Ja-j])[).:] ")


def compare_yes_or_no(row: Row) -> Comparison | None:
    is_yes = _IS_YES | _IS_YES_IN.get(row.language, {})
    wanted = is_yes.get(row.reference.strip("[]\"'.!。").lower())
    if wanted is None:
        return None
    text = without_echo(row.answer, row.question)
    mentions = [
        Mention(*match.span(), is_yes[match["word"].lower()] != bool(match["negated"]))
        for match in _YES_OR_NO.finditer(text)
        if match["word"].lower() in is_yes
    ]
    # The question may ask for "[Yes]". The working before it can hold other yeses and noes.
    bracketed = [mention for mention in mentions if text[mention.start - 1 : mention.start] == "["]
    return compare_stated(text, bracketed or mentions, equal_to(wanted), row.reference)


def compare_letters(row: Row) -> Comparison | None:
    wanted, wanted_text = _reference_letters(row)
    if not wanted:
        return None
    options = _options(row.question) or dict.fromkeys(wanted, wanted_text)
    text = without_echo(row.answer, row.question)
    mentions = _letter_mentions(text) or [
        Mention(*match.span(), frozenset(letter))
        for letter, option in options.items()
        if option and len(wanted) == 1
        for match in re.finditer(rf"(?<![\w.-]){re.escape(option)}(?![\w-]|[.,]\d)", text, re.I)
    ]
    asked = _letter_mentions(row.question)  # a lone letter, as in "vitamin C", names no option
    if len(asked) == 1 and len(asked[0].value) == 1 and " " in text:
        mentions = [
            mention._replace(is_background=mention.value == asked[0].value) for mention in mentions
        ]
    mentions.sort(key=lambda mention: mention.start)
    comparison = compare_stated(text, mentions, equal_to(wanted), row.reference)
    # An option's text can be given in other words, and so can an abbreviation such as AC.
    may_be_words = wanted_text or (len(wanted) > 1 and row.reference.isalpha())
    names_the_letters = any(mention.value == wanted for mention in mentions)
    if comparison is UNDECIDED and may_be_words and not names_the_letters:
        return None
    return comparison


def _reference_letters(row: Row) -> tuple[frozenset[str], str]:
    """The letters, and the option's text if the reference gives it."""
    reference = row.reference
    letters = _REFERENCE_LETTERS.fullmatch(reference)
    if letters:
        return _letters(letters[1]), ""
    if _LETTERS_IN_ORDER.fullmatch(reference):
        return frozenset(reference), ""
    labelled = _REFERENCE_WITH_TEXT.fullmatch(reference)
    if labelled and not _OPTION_LABEL.search(labelled[2]):  # not "a) 4 cal, b) 5 cal"
        return _letters(labelled[1]), labelled[2].rstrip(".")
    if reference in row.question:
        for letter, option in _options(row.question).items():
            if option == reference.rstrip("."):
                return frozenset(letter), option
    return frozenset(), ""


def _options(question: str) -> dict[str, str]:
    """The text of each lettered option."""
    _, *pieces = _OPTION_LABEL.split(question)
    options = {
        letter.upper(): text.partition("\n")[0].strip(" ,;.?").removesuffix(" or")
        for letter, text in zip(pieces[::2], pieces[1::2], strict=True)
    }
    return options if {"A", "B"} <= options.keys() else {}


def _letter_mentions(text: str) -> list[Mention]:
    spans = [match.span(1) for match in _INFORMAL_LETTERS.finditer(text)] + [
        match.span()
        for match in _LETTERS.finditer(text)
        if not _IS_A_WORD.match(text, match.start())
    ]
    # An answer that goes through the options starts a line with each. That chooses none of them.
    labels = {label.start(1) for label in _LINE_LABEL.finditer(text)}
    background = labels if len(labels) > 1 else set()
    background |= {
        position for option in _OPTION_TEXT.finditer(text) for position in range(*option.span())
    }
    return [
        Mention(start, end, _letters(text[start:end]), start in background) for start, end in spans
    ]


def _letters(text: str) -> frozenset[str]:
    return frozenset(re.findall("[A-J]", re.sub(r"\b(?:and|und|et|en)\b| e ", " ", text).upper()))
