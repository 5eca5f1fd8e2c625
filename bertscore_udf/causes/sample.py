"""The rows that the search looks at: all of them, or a bounded sample of a large night."""

from collections.abc import Sequence

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from bertscore_udf.analysis.measures import MEASURED
from bertscore_udf.analysis.only import value_of
from bertscore_udf.analysis.slicing import question_of_row
from bertscore_udf.analysis.weights import was_drawn
from bertscore_udf.metric.statuses import OK, UNMATCHED
from bertscore_udf.spark.caching import together

MOST_ROWS = 40_000  # a side, and as many again of the slice that failed
HOUR = "hour"
_WHOLE_UP_TO = 20  # a reference with no more rows is taken whole or not at all
_VALUE_CHARACTERS = 200


def sample_rows(
    nights: Sequence[DataFrame],
    rows: Sequence[int],
    columns: Sequence[str],
    zone: str,
    focus: tuple[Column, int] | None = None,
) -> pd.DataFrame:
    """Tonight comes first. `focus` is a slice with its size, which is sampled more densely.

    A column's values stand under "column:" and its name.
    """
    numbered = [night.withColumn("night", F.lit(at)) for at, night in enumerate(nights)]
    is_seen = (F.col("status") != UNMATCHED) | F.col(MEASURED).isNotNull()
    # A sampled run has all its failed rows. Here they must be as rare as they were in the night.
    both = together(numbered, sum(rows)).where(is_seen & was_drawn())
    both = both.withColumn("weight", F.coalesce(1 / F.col("sample_chance"), "weight"))
    both = both.withColumn("cluster", question_of_row())
    if (share := 2 * MOST_ROWS / sum(rows)) < 1:
        rate = F.lit(share)
        if focus:
            dense = MOST_ROWS * rows[0] / sum(rows) / max(1, focus[1])
            rate = F.when(focus[0], min(1.0, max(share, dense))).otherwise(share)
        large = both.groupBy("cluster").count().where(F.col("count") > _WHOLE_UP_TO)
        both, size = both.join(large, "cluster", "left"), F.coalesce("count", F.lit(1))
        of_cluster = F.least(F.lit(1.0), rate * F.greatest(F.lit(1.0), size / _WHOLE_UP_TO))
        is_drawn = (_uniform("cluster") < of_cluster) & (
            _uniform("id", "night") < rate / of_cluster
        )
        both = both.withColumns({"drawn": is_drawn, "weight": F.col("weight") / rate}).where(
            "drawn"
        )

    local_time = F.convert_timezone(None, F.lit(zone), F.col("time").cast("timestamp_ntz"))
    length = F.try_divide("candidate_tokens", "reference_tokens")
    chosen = {
        **{
            name: F.col(name)
            for name in ("night", "run_id", "id", "cluster", "weight", "status", "candidate_hash")
        },
        "x": F.col(MEASURED),
        "flags": F.array_join("flags", ","),
        "length": F.when(F.col("status") == OK, length),
        HOUR: F.hour(local_time).cast("double"),
        **{f"column:{name}": value_of(name).substr(1, _VALUE_CHARACTERS) for name in columns},
    }
    found: pd.DataFrame = both.select(
        *(column.alias(f"c{at}") for at, column in enumerate(chosen.values()))
    ).toPandas()
    found.columns = list(chosen)
    found = found.astype({"x": float, "length": float, HOUR: float})
    return found.sort_values(["night", "id"], ignore_index=True)


def _uniform(*columns: str) -> Column:
    return F.pmod(F.xxhash64(F.lit("why"), *columns), 2**30) / 2**30
