"""Compares values in which every character or the order matters: codes, symbols and lists."""

import re

from bertscore_udf.grader.values import cues
from bertscore_udf.grader.values.comparison import Comparison, Result, Row, equal_to, explained
from bertscore_udf.grader.values.figures import read_numbers
from bertscore_udf.grader.values.statements import Mention, compare_stated, without_echo
from bertscore_udf.memo import text_cache

_SIGNED = r"[A-Za-z]{1,3}(?:\+\+?|-|#)"  # AB-, C++
_VERSION = r"v?\d+(?:\.\d+){1,3}|v\d+"
_IDENTIFIER = r"(?=.*\d)(?=.*[A-Z])[A-Z\d]+(?:[-_/][A-Z\d]+)*|0\d+|\d+(?:-\d+){2,}"  # INV-0042
_SYMBOLS = r"[-()\[\]{}<>=!&|+*/%^~](?: ?[-()\[\]{}<>=!&|+*/%^~])*"
_MINUS_SIGNS = str.maketrans("−–‑", "---")
_NUMBER_LIST = re.compile(r"\[?-?[\d.]+(?:(?:, |; |,? and |,(?!\d{3}))-?[\d.]+)+\]?")
_LIST_GAP = re.compile(rf"[,;、] ?|,? (?:{cues.AND}) | ?\n")
_ORDER_ASKED_FOR = re.compile(
    r"\b(?:sort(?:ed)?(?! of)|in (?:\w+ )?order(?! to)|order (?:the|these)|rank|arrange|sequence"
    r"|ascending|descending|alphabetical\w*|chronological\w*|sortiere|reihenfolge|ordena|triez)\b",
    re.I,
)


def compare_codes(row: Row) -> Comparison | None:
    reference = row.reference.translate(_MINUS_SIGNS).rstrip(".")
    pattern = _codes_like(reference)
    if pattern is None:
        return None
    text = without_echo(row.answer, row.question).translate(_MINUS_SIGNS)
    asked = set(map(_canonical, pattern.findall(row.question))) if " " in text else set()
    mentions = [
        Mention(*code.span(), _canonical(code[0]), _canonical(code[0]) in asked)
        for code in pattern.finditer(text)
    ]
    if not mentions:
        return None  # the answer may say the same in words: "AB negative"
    return compare_stated(text, mentions, equal_to(_canonical(reference)), reference)


def _codes_like(reference: str) -> re.Pattern[str] | None:
    """A pattern for the codes of the same form as the reference, if that is a code."""
    if re.fullmatch(_SYMBOLS, reference):
        return re.compile(rf"(?<!\S){_SYMBOLS}(?!\w)")
    if re.fullmatch(_SIGNED, reference):
        form = _SIGNED
    elif re.fullmatch(_VERSION, reference):
        form = r"v?\d+(?:\.\d+)+|v\d+"
    elif re.fullmatch(_IDENTIFIER, reference):
        runs = re.findall(r"\d+|[A-Z]+|.", reference)
        form = "".join(
            r"\d+" if run.isdigit() else "[A-Z]+" if run.isalpha() else run for run in runs
        )
    else:
        return None
    return re.compile(rf"(?<![a-z\d.-])(?:{form})(?![a-z\d+#]|[.-][a-z\d])", re.I)


def _canonical(code: str) -> str:
    return re.sub(r" |^v(?=\d+\.)", "", code.lower())


def compare_lists(row: Row) -> Comparison | None:
    """A list of words is left to the other steps, unless the question asks for an order."""
    if _NUMBER_LIST.fullmatch(row.reference):
        return _compare_number_lists(row)
    return _compare_order(row) if _asks_for_an_order(row.question) else None


@text_cache(max_characters=50_000)
def _asks_for_an_order(question: str) -> bool:
    return _ORDER_ASKED_FOR.search(question) is not None


def _compare_number_lists(row: Row) -> Comparison | None:
    references = _number_lists(row.reference, row.language)[1]
    if len(references) != 1:
        return None
    wanted = references[0].value
    is_ordered = _asks_for_an_order(row.question)

    def compare(given: tuple[str, ...]) -> Result:
        is_same = given == wanted or (not is_ordered and sorted(given) == sorted(wanted))
        return "equal" if is_same else "different"

    text, mentions = _number_lists(without_echo(row.answer, row.question), row.language)
    asked = {mention.value for mention in _number_lists(row.question, row.language)[1]}
    mentions = [mention._replace(is_background=mention.value in asked) for mention in mentions]
    return compare_stated(text, mentions, compare, row.reference) if mentions else None


def _number_lists(text: str, language: str) -> tuple[str, list[Mention]]:
    """The runs of two or more numbers."""
    text, numbers = read_numbers(re.sub(r"(?<=\d),(?=\d\d?\b|-)", ", ", text), language)
    runs: list[tuple[int, int, list[str]]] = []
    for number in numbers:
        start, end = number.span
        values: list[str] = []
        if runs and _LIST_GAP.fullmatch(text[runs[-1][1] : start].removesuffix("-")):
            start, _, values = runs.pop()
        values.append(str(number.values[0]))
        runs.append((start, end, values))
    return text, [Mention(start, end, tuple(values)) for start, end, values in runs if values[1:]]


def _compare_order(row: Row) -> Comparison | None:
    reference = row.reference.lower().rstrip(".")
    items = re.split(r" ?(?:[,;>]|->|→) ?(?:and |then )?", reference)
    items = items if len(items) > 1 else reference.split()
    # Where the question lists the items, the reference is an order and not a sentence.
    if len(items) < 3 or not all(item and item in row.question.lower() for item in items):
        return None
    names = "|".join(map(re.escape, sorted(items, key=len, reverse=True)))
    answer = without_echo(row.answer, row.question).lower()
    given = re.findall(rf"(?<!\w)(?:{names})(?!\w)", answer)
    if sorted(given) != sorted(items):
        return None
    return explained("equal" if given == items else "different", ", ".join(given), row.reference)
