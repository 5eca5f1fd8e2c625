"""Compares formulas: expressions, equations, inequalities, points, intervals and sets."""

import re
from math import isclose
from typing import NamedTuple

from bertscore_udf.encoder.texts import normalised
from bertscore_udf.grader.values.comparison import Comparison, Result, Row
from bertscore_udf.grader.values.expressions import FUNCTIONS, evaluate
from bertscore_udf.grader.values.figures import compare_measurements
from bertscore_udf.grader.values.statements import Mention, compare_stated, without_echo
from bertscore_udf.signals.facts.asides import with_carets

_MAX_CHARACTERS = 200  # which also bounds the depth of the evaluator's recursion
_SYMBOLS = {
    r"\\(?:left|right|displaystyle)\b|\\[,;!()\[\]]|\$|\^\{?\\circ\}?|°": "",
    r"\\[dt]frac": r"\\frac",
    r"\*\*": "^",
    r"\\(?:times|cdot)\b|[×·]": "*",
    r"\\div\b|[÷⁄]": "/",
    r"\\leq?\b|<=": "≤",
    r"\\geq?\b|>=": "≥",
    r"\\in\b|∈|\\approx\b|≈": "=",
    r"\\?%": "/100",
    "−": "-",
    "π": r"\\pi ",
    "√": r"\\sqrt ",
    "∞": r"\\infty ",
}
_NAMES = "|".join([*FUNCTIONS, "pi"])
# What sets a formula apart from a figure, a code or a name.
_MATHS = re.compile(
    r"\\(?:[dt]?frac|sqrt|pi|infty|[lg]eq?|sin|cos|tan|ln|log|\{)|[π√]|sqrt\(|\dpi\b|\*\*"
    r"|[a-z)][\^²³]|\^\{?[a-z]|[a-z\d)] ?[+*] ?[a-z\d(]|\d[a-z] ?- ?[a-z\d]|\b[a-z] - [a-z\d]"
    r"|\b[a-z] ?[-<>≤≥=]=? ?-?\d|\A[(\[].*,.*[)\]]\Z"
)
# A word, a unit or scientific notation.
_NO_FORMULA = re.compile(
    rf"(?<![\\A-Za-z])(?!(?:{_NAMES})\b)[A-Za-z]{{3}}|\d ?[cmk]?m[\^²³]|\d ?(?:ft|in)\b|\de[-+]\d"
)
_IRRATIONAL_RESULT = re.compile(r"(?:boxed\{[^$\n]{0,60}|\A.{0,30})(?:\\sqrt|\\pi|[π√])")
_RELATION = re.compile("([<>≤≥=])")
_MIRRORED = str.maketrans("<>≤≥", "><≥≤")


class Formula(NamedTuple):
    shape: str  # its brackets, commas and relations: "(,]" for the interval (2, 9]
    values: tuple[float, ...]  # of each part, for two samples of the variables' values


def compare_formulas(row: Row) -> Comparison | None:
    is_formula = _MATHS.search(row.reference) and not _NO_FORMULA.search(row.reference)
    is_figure = re.fullmatch(r"-?[\d./]+", row.reference)
    if not (is_formula or (is_figure and _IRRATIONAL_RESULT.search(row.answer))):
        return None
    reference = _standard(row.reference).strip(" .")
    wanted = _parse(reference)
    if wanted is None:
        return None
    text = _standard(without_echo(row.answer, row.question))
    question = _standard(row.question)
    mentions = []
    for run in _runs_of_maths(reference).finditer(text):
        written = _trimmed(run[0])
        formula = _parse(written)
        if formula:
            start = run.start() + run[0].find(written)
            is_asked = written in question and written != text.strip(" .")
            is_background = is_asked or written.isalpha()
            mentions.append(Mention(start, start + len(written), formula, is_background))
    return compare_stated(
        text, mentions, lambda given: _compare(given, wanted, row.tolerance), row.reference
    )


def _standard(text: str) -> str:
    text = normalised(with_carets(text), "NFKC")
    for pattern, standard in _SYMBOLS.items():
        text = re.sub(pattern, standard, text)
    return text


def _runs_of_maths(reference: str) -> re.Pattern[str]:
    """Letters in a row are a word, unless all are variables of the reference, as in 2xy."""
    variables = "".join(sorted(set(re.findall("[a-z]", re.sub(rf"\\\w+|{_NAMES}", "", reference)))))
    letters = rf"(?:{_NAMES}|[{variables}x]{{2,3}}|(?![aI] [\w\\])[A-Za-z])"
    comma = "," if "," in reference else r",(?=\d{3})"  # otherwise it separates two formulas
    return re.compile(
        rf"(?:{comma}|\\(?!boxed|text)[a-z]+|\\[{{}}]|(?<![\\A-Za-z'’]){letters}(?![A-Za-z'’])|\.(?=\d)"
        r"|(?<!boxed)\{|[-\d+*/^()}\[\]<>≤≥= ]|(?<=\d)!(?=\S))+"
    )


def _trimmed(run: str) -> str:
    """Without the punctuation around it, and without the brace that closes a \\boxed."""
    run = run.strip(" ,=")
    return run.rpartition("}")[0].strip() if run.count("}") > run.count("{") else run


def _parse(text: str) -> Formula | None:
    if not 0 < len(text) <= _MAX_CHARACTERS:
        return None
    text = re.sub(r"(?<=\d)(?:\{,\}|,)(?=\d{3}\b)", "", text) if text[0] not in "([" else text
    parts, shape = [text], ""
    if "," in text:
        brackets = re.fullmatch(r"(?:[a-z] ?= ?)?([(\[]|\\?\{)?(.*?)(?(1)([)\]]|\\?\}))", text)
        if brackets is None:
            return None
        parts = brackets[2].split(",")
        is_ordered = brackets[1] in ("(", "[")
        shape = f"{brackets[1]},{brackets[3]}" if is_ordered else "{,}"
    elif _RELATION.search(text):
        pieces = _RELATION.split(text)
        parts, shape = pieces[::2], "".join(pieces[1::2])
        is_definition = re.fullmatch(r" *[A-Za-z](?:\([a-z]\))? *", parts[0])
        if set(shape) == {"="} and (is_definition or not re.search("[a-z]", parts[-1] + parts[0])):
            parts, shape = parts[-1:], ""  # "x = 5" and "2 + 3 = 5" both give 5
        elif shape[0] in ">≥":
            parts, shape = parts[::-1], shape[::-1].translate(_MIRRORED)
    values = [evaluate(part, sample) for part in parts for sample in (0, 1)]
    numbers = [value for value in values if value is not None]
    if len(numbers) < len(values):
        return None
    # Rounding makes two forms of one expression the same value.
    numbers = [float(f"{number:.12g}") for number in numbers]
    return Formula(shape, tuple(sorted(numbers) if shape == "{,}" else numbers))


def _compare(given: Formula, wanted: Formula, tolerance: float | None) -> Result:
    if len(given.values) != len(wanted.values) or bool(given.shape) != bool(wanted.shape):
        return "different" if given.shape == wanted.shape else "undecided"
    pairs = list(zip(given.values, wanted.values, strict=True))
    is_same = all(isclose(value, target, rel_tol=1e-9, abs_tol=1e-30) for value, target in pairs)
    if is_same and given.shape == wanted.shape:
        return "equal"
    if "{,}" in (given.shape, wanted.shape) and given.shape != wanted.shape:
        return "undecided"  # a point written without its brackets
    if _RELATION.match(wanted.shape) and set(given.values).isdisjoint(wanted.values):
        return "undecided"  # it may be rearranged
    is_constant = not wanted.shape and pairs[0] == pairs[1]
    # Two exact forms are equal or not. Only a decimal can be a rounding.
    if is_constant and any(value % 1 and value == round(value, 6) for value in pairs[0]):
        return compare_measurements(*pairs[0], 0, tolerance)
    return "different"
