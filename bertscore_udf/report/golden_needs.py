"""What a run's golden table needs: questions to add, and rows to look at."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import log, sqrt

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from bertscore_udf.analysis.stored_run import StoredRun
from bertscore_udf.config import CORRECT, InputSettings
from bertscore_udf.config.base import source_name
from bertscore_udf.display import Displayed
from bertscore_udf.errors import InputError
from bertscore_udf.grader.terms import terms_of
from bertscore_udf.metric.statuses import OK, UNMATCHED
from bertscore_udf.rows.golden import open_golden
from bertscore_udf.rows.logs.keys import loose_key
from bertscore_udf.store.schemas import PAIRS, SCORES

_NIGHTS = 7
_WRONG = 0.4  # a night's mean `correct`, under which its answers count as wrong
_MOST_KEYS, _MOST_CHARACTERS = 100_000, 2_000


@dataclass(frozen=True)
class Lacking:
    key: str
    asked: int
    prompt: str | None
    nearest: str | None  # by its words; a hint for a person, and never a match


@dataclass(frozen=True)
class Failing:
    key: str
    nights: int
    correct: float
    reference: str
    answer: str  # one of this night's


@dataclass(frozen=True)
class GoldenNeeds(Displayed):
    """`lacking` is of this night. The others are of `nights`, the last seven with texts."""

    nights: list[str]
    unmatched_rows: int
    lacking: list[Lacking]
    unasked_count: int
    unasked: list[str]
    failing: list[Failing]

    def sheet(self, key_column: str, reference_column: str) -> pd.DataFrame:
        rows = [(each.key, None, each.asked, each.prompt, each.nearest) for each in self.lacking]
        columns = [key_column, reference_column, "times_asked", "asked_as", "nearest_golden"]
        return pd.DataFrame(rows, columns=columns)


def golden_needs(run: StoredRun, table: object, rows: int) -> tuple[GoldenNeeds, pd.DataFrame]:
    record, settings = run.record, run.config.section(InputSettings)
    if rows < 1:
        raise InputError(f"--rows is {rows}. It must be 1 or more.")
    if not (settings.reference_key and record.text_kept and record.golden_fingerprint):
        raise InputError(
            f'The run "{record.run_id}" has no golden keys. Score a night with --reference-table, '
            "and keep its texts."
        )
    if table is not None:
        settings = InputSettings.checked(settings.given() | {"reference_table": table})
    nights = [r for r in (*run.earlier(), record) if r.text_kept and r.golden_fingerprint][
        -_NIGHTS:
    ]
    if table is None and settings.reference_table == source_name(None):
        raise InputError("The golden table was a DataFrame. Pass it as reference_table.")
    pairs = run.runs.rows(PAIRS, *nights).where(F.col("key").isNotNull())
    is_tonight = F.col("run_id") == record.run_id
    prompt = F.min(F.col("prompt").substr(1, _MOST_CHARACTERS))
    lacking = pairs.where(is_tonight & (F.col("status") == UNMATCHED)).groupBy("key")
    asked = lacking.agg(F.count("*").alias("asked"), prompt).orderBy(F.desc("asked"), "key")
    with open_golden(run.tables.spark, settings, ()) as golden:
        keys = golden.frame.where(F.col("key").isNotNull())
        own = F.min("prompt") if "prompt" in golden.found else F.lit(None).cast("string")
        keys = keys.groupBy("key").agg(own.alias("own"))
        used = pairs.groupBy("key").agg(prompt.alias("typed"), F.lit(True).alias("is_asked"))
        both = keys.join(used, "key", "left")
        texts = both.select("key", F.concat_ws(" ", "key", F.coalesce("own", "typed")))
        nearest = _nearest_by_words(texts.orderBy("key").head(_MOST_KEYS))
        unasked = both.where(F.col("is_asked").isNull()).select("key").orderBy("key")
        unasked_count, first = unasked.count(), [row[0] for row in unasked.head(rows)]
        key_column = settings.key_columns[1]
        key_column = key_column if "key" in golden.found else key_column.rpartition(".")[2]

    counts: Counter[str] = Counter()
    commonest: dict[str, tuple[str, str | None]] = {}
    for key, count, text in asked.head(20 * rows):  # several typings are one question
        counts[form := loose_key(key) or key] += count
        commonest.setdefault(form, (key, text))
    most = [(*commonest[form], count) for form, count in counts.most_common(rows)]
    found = GoldenNeeds(
        [each.run_id for each in nights],
        record.counts.get(UNMATCHED, 0),
        [Lacking(key, count, text, nearest(text or key)) for key, text, count in most],
        unasked_count,
        first,
        _failing(run, pairs, run.runs.rows(SCORES, *nights), rows),
    )
    return found, found.sheet(key_column, settings.reference_column)


def _failing(run: StoredRun, pairs: DataFrame, scores: DataFrame, most: int) -> list[Failing]:
    """Golden answers, as they now stand, that were missed on each of two or more nights."""
    answer = F.when(F.col("run_id") == run.record.run_id, F.col("candidate"))
    values = scores.where(F.col("status") == OK).withColumn(CORRECT, F.col("signals")[CORRECT])
    rows = pairs.join(values.select("run_id", "id", CORRECT), ["run_id", "id"])
    by_night = rows.groupBy("key", "reference_hash", "run_id").agg(
        F.avg(CORRECT).alias(CORRECT),
        F.min(F.array_join("references", " | ").substr(1, _MOST_CHARACTERS)).alias("reference"),
        F.min(answer.substr(1, _MOST_CHARACTERS)).alias("answer"),
    )
    found = by_night.groupBy("key", "reference_hash").agg(
        F.count("*").alias("nights"),
        F.avg(CORRECT).alias(CORRECT),
        *(F.min(name).alias(name) for name in ("reference", "answer")),
        F.max(CORRECT).alias("best"),
    )
    found = found.where(
        (F.col("nights") > 1) & (F.col("best") < _WRONG) & F.col("answer").isNotNull()
    )
    chosen = found.orderBy(F.desc("nights"), CORRECT, "key").drop("reference_hash", "best")
    return [Failing(*row) for row in chosen.head(most)]


def _nearest_by_words(golden: Sequence[Sequence[str]]) -> Callable[[str], str | None]:
    """Takes each key and its text. Rare words weigh more."""
    holders, sizes = defaultdict(list), []
    for at, (_, text) in enumerate(golden):
        terms = set(terms_of(text[:_MOST_CHARACTERS], "en"))
        sizes.append(sqrt(max(1, len(terms))))
        for term in terms:
            holders[term].append(at)

    def nearest(text: str) -> str | None:
        shared: defaultdict[int, float] = defaultdict(float)
        for term in set(terms_of(text[:_MOST_CHARACTERS], "en")):
            for at in holders.get(term, ()):
                shared[at] += log(1 + len(golden) / len(holders[term])) / sizes[at]
        return golden[max(shared, key=shared.__getitem__)][0] if shared else None

    return nearest
