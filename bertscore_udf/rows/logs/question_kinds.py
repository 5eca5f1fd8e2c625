"""What makes rows one question. Those are a cluster, and nights are paired by them."""

from collections.abc import Mapping

from bertscore_udf.config import InputSettings
from bertscore_udf.errors import InputError

_MOST_LABELS, _LABEL_CHARACTERS, _ROWS_A_LABEL = 30, 40, 3


def question_kind(
    settings: InputSettings, rows: int, distinct: Mapping[str, int], longest: int
) -> str:
    """column, key, prompt, row or reference. `longest` is a reference's characters."""
    if settings.question_column:
        if distinct["question"] < min(2, rows):
            raise InputError(
                f'--question-column "{settings.question_column}" has '
                f"{'one value for all rows' if distinct['question'] else 'no value'}, so no "
                "two questions could be told apart. Pass a column that names each row's question."
            )
        return "column"
    if settings.reference_table is not None:
        return "key"
    references, is_short = distinct["reference_hash"], longest <= _LABEL_CHARACTERS
    is_few = references < _MOST_LABELS
    if (is_few or is_short) and distinct["prompt"] >= 2 * references:
        return "prompt"
    are_labels = is_few and is_short and rows >= _ROWS_A_LABEL * references
    return "row" if are_labels and not distinct["prompt"] else "reference"
