"""What a run would cost, guessed from the texts' lengths. It needs no tokenizer."""

import operator
from dataclasses import dataclass, replace

import numpy as np
import regex

from bertscore_udf.engine.batches import INTEGER, NUMBER, Batch
from bertscore_udf.engine.dataset import Dataset
from bertscore_udf.engine.hashing import xxhash64
from bertscore_udf.labels.judge import INSTRUCTIONS, quoted
from bertscore_udf.metric.statuses import OK, SCORED
from bertscore_udf.store.record import COMPLETE
from bertscore_udf.store.runs import Runs
from bertscore_udf.store.tables import Tables

_CHARACTERS_PER_TOKEN = 4.5
_ONE_TOKEN_EACH = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]")


@dataclass(frozen=True)
class Bill:
    tokens: int  # of the distinct texts, which are encoded once
    seconds: float | None = None
    rate_of: str | None = None  # the run whose rate gives the seconds
    judge_calls: int = 0  # at most, as a row that it has labelled before costs none
    judge_tokens: int = 0  # that are sent


def estimate_bill(pairs: Dataset, tables: Tables | None, judge_rows: int = 0) -> Bill:
    scored = pairs.where(expected_status=SCORED)
    scored = scored.select("expected_status", "weight", "prompt", "references", "candidate")
    scored = scored.filter(lambda batch: batch["weight"] > 0)
    bill = _encoders_bill(scored.where(expected_status=[OK]), tables)
    if not judge_rows:
        return bill
    rows, tokens = scored.summarise(_rows_and_tokens, operator.add).tolist()
    calls = min(round(rows), judge_rows)
    instructions = len(INSTRUCTIONS + quoted("?", [], "")) / _CHARACTERS_PER_TOKEN
    sent = calls * (instructions + tokens / max(1, rows))
    return replace(bill, judge_calls=calls, judge_tokens=round(sent))


def _encoders_bill(pairs: Dataset, tables: Tables | None) -> Bill:
    def texts_of(batch: Batch) -> dict[str, object]:
        texts = [
            *batch["candidate"],
            *(text for cell in batch["references"] for text in cell if text),
        ]
        tokens = list(map(_tokens, texts))
        return {"hash": list(map(xxhash64, texts)), "tokens": tokens, "times": [1] * len(texts)}

    def totals(texts: Batch) -> np.ndarray:
        return np.array([(texts["tokens"] / texts["times"]).sum(), texts["tokens"].sum()])

    texts = pairs.map(texts_of, {"hash": INTEGER, "tokens": NUMBER, "times": NUMBER})
    distinct, in_all_rows = texts.sum_by("hash").summarise(totals, operator.add).tolist()
    runs = Runs(tables).all() if tables else []
    timed = [run for run in runs if run.state == COMPLETE and run.tokens_per_second]
    if not timed:
        return Bill(round(distinct))
    last = max(timed, key=lambda run: run.finished_at or run.started_at)
    # A run's rate counts a repeated text each time.
    return Bill(round(distinct), in_all_rows / (last.tokens_per_second or 1), last.run_id)


def _rows_and_tokens(batch: Batch) -> np.ndarray:
    rows = zip(batch["prompt"], batch["references"], batch["candidate"], strict=True)
    shown = (" ".join(filter(None, (prompt, *cell, answer))) for prompt, cell, answer in rows)
    return np.array([len(batch), sum(map(_tokens, shown))], dtype=float)


def _tokens(text: str) -> float:
    dense = 0 if text.isascii() else len(_ONE_TOKEN_EACH.findall(text))
    return dense + (len(text) - dense) / _CHARACTERS_PER_TOKEN
