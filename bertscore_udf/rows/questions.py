"""What makes rows one question. Those rows are a cluster, and nights are paired by them."""

from bertscore_udf.config import InputSettings
from bertscore_udf.engine.batches import TEXT, Batch
from bertscore_udf.engine.dataset import Dataset, FirstOf
from bertscore_udf.engine.hashing import short_hash
from bertscore_udf.errors import InputError
from bertscore_udf.rows.files.records import EPOCH
from bertscore_udf.rows.identity import DERIVED_ID
from bertscore_udf.rows.profile import InputProfile

_MAX_LABELS, _MAX_LABEL_CHARACTERS, _MIN_ROWS_PER_LABEL = 30, 40, 3


def question_kind(settings: InputSettings, profile: InputProfile) -> str:
    """What identifies a row's question: `column`, `key`, `prompt`, `row` or `reference`."""
    if settings.question_column:
        questions = profile.distinct("column_hash")
        if questions < min(2, profile.rows):
            raise InputError(
                f'--question-column "{settings.question_column}" has '
                f"{'one value for all rows' if questions else 'no value'}, so no "
                "two questions could be told apart. Pass a column that names each row's question."
            )
        return "column"
    if settings.reference_table is not None:
        return "key"
    # References such as yes and no are labels, which many different questions share.
    references, prompts = profile.distinct("reference_hash"), profile.distinct("prompt_hash")
    are_few = references < _MAX_LABELS
    are_short = profile.longest_reference <= _MAX_LABEL_CHARACTERS
    if (are_few or are_short) and prompts >= 2 * references:
        return "prompt"
    are_labels = are_few and are_short and profile.rows >= _MIN_ROWS_PER_LABEL * references
    return "row" if are_labels and not prompts else "reference"


def with_questions(pairs: Dataset, kind: str, run_id: str) -> Dataset:
    """Adds `question`, the hash that names a row's question."""
    if kind != "row":
        return pairs.select(*pairs.types, question=FirstOf([f"{kind}_hash", "reference_hash"]))

    def name_of(row_id: str) -> str:
        # An id that was derived from the answer would pair only the rows that did not change.
        return (run_id if DERIVED_ID.match(row_id) else "") + row_id.partition(EPOCH)[0]

    def hashes(batch: Batch) -> dict[str, object]:
        return {"question": [short_hash(name_of(row_id)) for row_id in batch["id"]]}

    return pairs.with_columns(hashes, question=TEXT)
