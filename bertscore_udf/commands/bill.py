"""What a run would cost, guessed from the texts' lengths. It needs no tokenizer."""

from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from bertscore_udf.metric.statuses import OK
from bertscore_udf.record import COMPLETE
from bertscore_udf.spark.texts import expected_status
from bertscore_udf.tables.delta import Tables
from bertscore_udf.tables.runs import Runs

_CHARACTERS_A_TOKEN = 4.5
_A_TOKEN_EACH = r"[\p{IsHan}\p{IsHiragana}\p{IsKatakana}\p{IsHangul}]"


@dataclass(frozen=True)
class Bill:
    tokens: int  # of the distinct texts, which are encoded once
    seconds: float | None = None
    rate_of: str | None = None  # the run whose rate gives the seconds


def estimate_bill(pairs: DataFrame, tables: Tables | None) -> Bill:
    to_score = pairs.where((expected_status() == OK) & (F.col("weight") > 0))
    texts = to_score.select(
        F.explode(F.array_append("references", F.col("candidate"))).alias("text")
    )
    dense = F.regexp_count("text", F.lit(_A_TOKEN_EACH))
    size = dense + (F.length("text") - dense) / _CHARACTERS_A_TOKEN
    each = texts.groupBy(F.xxhash64("text")).agg(
        F.max(size).alias("once"), F.sum(size).alias("all")
    )
    distinct, in_all_rows = each.agg(F.sum("once"), F.sum("all")).collect()[0]
    runs = [r for r in (Runs(tables).all() if tables else ()) if r.state == COMPLETE]
    if not (timed := [run for run in runs if run.tokens_per_second]):
        return Bill(round(distinct or 0))
    last = max(timed, key=lambda run: run.finished_at or run.started_at)
    # A run's rate counts a repeated text each time.
    return Bill(
        round(distinct or 0), (in_all_rows or 0) / (last.tokens_per_second or 1), last.run_id
    )
