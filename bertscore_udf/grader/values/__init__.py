"""Compares an answer with a reference that is a value, such as a number, a date or a choice."""

import re

from bertscore_udf.grader.values.choices import compare_letters, compare_yes_or_no
from bertscore_udf.grader.values.comparison import UNDECIDED, Comparison, Row
from bertscore_udf.grader.values.dates import compare_dates
from bertscore_udf.grader.values.figures import compare_figures, result_of_worked_sum
from bertscore_udf.grader.values.formulas import compare_formulas
from bertscore_udf.grader.values.sequences import compare_codes, compare_lists
from bertscore_udf.grader.values.structures import compare_structures

_MAX_VALUE_CHARACTERS = 200
# Four words in a row are prose. No date, quantity or formula has them.
_PROSE = re.compile(r"(?: [^\W\d_]{2,}){4}")
_NUMBER_IN_WORDS = re.compile(r"\b(?:hundred|thousand|million)\b")
# Each returns None if the reference is not of its kind, and then the next one is tried.
_COMPARATORS = (
    compare_yes_or_no,
    compare_letters,
    compare_dates,
    compare_formulas,
    compare_figures,
    compare_codes,
    compare_lists,
)


def compare_values(
    question: str, answer: str, reference: str, language: str, tolerance: float | None
) -> Comparison | None:
    """None if the reference is no value, or if the answer states no single value to compare.

    `question` may be empty. `tolerance` is relative: with 0.01, figures within 1% are equal.
    """
    row = Row(question, answer, reference.strip(), language, tolerance)
    comparison = compare_structures(row, _compare_scalars)
    if comparison is None:
        worked_result = result_of_worked_sum(row)
        comparison = _compare_scalars(
            row._replace(reference=worked_result) if worked_result else row
        )
    return None if comparison is UNDECIDED else comparison


def _compare_scalars(row: Row) -> Comparison | None:
    if not 0 < len(row.reference) <= _MAX_VALUE_CHARACTERS:
        return None
    if _PROSE.search(row.reference) and not _NUMBER_IN_WORDS.search(row.reference):
        return compare_letters(row) or compare_lists(row)  # these two may hold many words
    return next(filter(None, (compare(row) for compare in _COMPARATORS)), None)
