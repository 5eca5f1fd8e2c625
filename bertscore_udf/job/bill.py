"""What a run would cost, guessed from the texts' lengths. It needs no tokenizer."""

from dataclasses import dataclass, replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from bertscore_udf.labels.judge import INSTRUCTIONS, quoted
from bertscore_udf.metric.statuses import OK, SCORED
from bertscore_udf.spark.texts import expected_status
from bertscore_udf.store.delta import Tables
from bertscore_udf.store.record import COMPLETE
from bertscore_udf.store.runs import Runs

_CHARACTERS_A_TOKEN = 4.5
_A_TOKEN_EACH = r"[\p{IsHan}\p{IsHiragana}\p{IsKatakana}\p{IsHangul}]"


@dataclass(frozen=True)
class Bill:
    tokens: int  # of the distinct texts, which are encoded once
    seconds: float | None = None
    rate_of: str | None = None  # the run whose rate gives the seconds
    judge_calls: int = 0  # at most, as a row that it has labelled before costs none
    judge_tokens: int = 0  # that are sent


def estimate_bill(pairs: DataFrame, tables: Tables | None, judge_rows: int = 0) -> Bill:
    bill = _encoders_bill(pairs, tables)
    if not judge_rows:
        return bill
    scored = pairs.where(expected_status().isin(*SCORED) & (F.col("weight") > 0))
    shown = F.concat_ws(" ", "prompt", "references", "candidate")
    rows, tokens = scored.agg(F.count("*"), F.avg(_tokens(shown))).collect()[0]
    calls, frame = (
        min(rows, judge_rows),
        len(INSTRUCTIONS + quoted("?", [], "")) / _CHARACTERS_A_TOKEN,
    )
    return replace(bill, judge_calls=calls, judge_tokens=round(calls * (frame + (tokens or 0))))


def _tokens(text: Column) -> Column:
    dense = F.regexp_count(text, F.lit(_A_TOKEN_EACH))
    return dense + (F.length(text) - dense) / _CHARACTERS_A_TOKEN


def _encoders_bill(pairs: DataFrame, tables: Tables | None) -> Bill:
    to_score = pairs.where((expected_status() == OK) & (F.col("weight") > 0))
    texts = to_score.select(
        F.explode(F.array_append("references", F.col("candidate"))).alias("text")
    )
    size = _tokens(F.col("text"))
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
