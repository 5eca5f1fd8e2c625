"""The hash that names a row's question."""

from pyspark.sql import Column
from pyspark.sql import functions as F

from bertscore_udf.rows.files.records import EPOCH
from bertscore_udf.rows.pairs import DERIVED_ID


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
