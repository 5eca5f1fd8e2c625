"""What makes rows one question. Those are a cluster, and nights are paired by them."""

from pyspark.sql import Column
from pyspark.sql import functions as F

from bertscore_udf.config import InputSettings
from bertscore_udf.errors import InputError
from bertscore_udf.inputs.files.records import EPOCH
from bertscore_udf.inputs.pairs import DERIVED_ID
from bertscore_udf.inputs.profile import InputProfile

_MOST_LABELS, _LABEL_CHARACTERS, _ROWS_A_LABEL = 30, 40, 3


def question_kind(settings: InputSettings, found: InputProfile) -> str:
    """column, key, prompt, row or reference."""
    if settings.question_column:
        if found.distinct["question"] < min(2, found.rows):
            raise InputError(
                f'--question-column "{settings.question_column}" has '
                f"{'one value for all rows' if found.distinct['question'] else 'no value'}, so no "
                "two questions could be told apart. Pass a column that names each row's question."
            )
        return "column"
    if settings.reference_table is not None:
        return "key"
    references, is_short = found.distinct["reference_hash"], found.longest <= _LABEL_CHARACTERS
    is_few = references < _MOST_LABELS
    if (is_few or is_short) and found.distinct["prompt"] >= 2 * references:
        return "prompt"
    are_labels = is_few and is_short and found.rows >= _ROWS_A_LABEL * references
    return "row" if are_labels and not found.distinct["prompt"] else "reference"


def question_hash(kind: str, run_id: str) -> Column:
    # An id that was derived from the answer would pair only the rows that did not change.
    row = F.concat(
        F.when(F.col("id").rlike(DERIVED_ID), run_id).otherwise(""),
        F.substring_index("id", EPOCH, 1),
    )
    named = {
        "column": F.col("question"),
        "key": F.col("key"),
        "prompt": F.col("prompt"),
        "row": row,
    }
    own = F.sha2(named[kind], 256).substr(1, 16) if kind in named else F.lit(None)
    return F.coalesce(own, "reference_hash")
