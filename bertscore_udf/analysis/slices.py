"""The rows of the `slices` table."""

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from bertscore_udf.analysis.slicing import NULL_LABEL, Dimensions, by_slice, quantiles
from bertscore_udf.checks.facts import FACT_FLAGS
from bertscore_udf.checks.lexical import BLEU_STATISTICS, LEXICAL, corpus_bleu
from bertscore_udf.metric.texts import OK, SCORED, STATUSES

FLAGS = ("windowed", "truncated", "equal_weights", "no_baseline", *FACT_FLAGS)
BINS_PER_UNIT = 50
_SUMMARISED = ("f1", "plain_f1")
_AVERAGED = (*_SUMMARISED, "precision", "recall", "plain_precision", "plain_recall", "raw_f1")


def summarise(
    scores: DataFrame,
    dimensions: Dimensions,
    rows: int,
    lexical: bool,
    threshold: tuple[str, float] | None,
) -> DataFrame:
    sliced = by_slice(scores, dimensions)
    flags = (
        part for flag in FLAGS for part in (F.lit(flag), _count(F.array_contains("flags", flag)))
    )
    columns = {
        "rows": F.count("*"),
        **{status: _count(F.col("status") == status) for status in STATUSES},
        "flag_counts": F.create_map(*flags),
        **{f"{score}_mean": F.avg(score) for score in _AVERAGED},
        "lexical": _lexical() if lexical else F.lit(None),
        "pass_rate": _pass_rate(*threshold) if threshold else F.lit(None),
    }
    for score in _SUMMARISED:
        found = quantiles(F.col(score), [0.5, 0.05], rows)
        spread = F.stddev_samp(score)
        columns |= {f"{score}_median": found[0], f"{score}_p05": found[1], f"{score}_std": spread}
    summary = sliced.groupBy("slice").agg(*(value.alias(name) for name, value in columns.items()))

    parts = F.from_json("slice", "array<string>")
    keys = F.slice(parts, 2, F.size(parts))
    value = F.when(F.size(keys) == 1, keys[0]).otherwise(F.array_join(keys, ",", NULL_LABEL))
    named = summary.withColumns({"dimension": parts[0], "keys": keys, "value": value})
    return named.join(_histograms(sliced), "slice", "left").coalesce(1)


def _count(condition: Column) -> Column:
    return F.count(F.when(condition, 1))


def _pass_rate(column: str, least: float) -> Column:
    passes = (F.col("status") == OK) & (F.col(column) >= least)
    return F.avg(F.when(F.col("status").isin(*SCORED), passes.cast("double")))


def _histograms(sliced: DataFrame) -> DataFrame:
    values = F.array(*(F.col(score) for score in _SUMMARISED))
    lower = F.floor(F.least(F.col("x"), F.lit(0.999)) * BINS_PER_UNIT) / BINS_PER_UNIT
    counts = (
        sliced.select("slice", F.posexplode(values).alias("score", "x"))
        .where(F.col("x").isNotNull())
        .groupBy("slice", "score", lower.alias("lower"))
        .agg(F.count("*").alias("rows"))
    )
    bins = (
        F.when(F.col("score") == at, F.struct("lower", "rows")) for at in range(len(_SUMMARISED))
    )
    return counts.groupBy("slice").agg(
        *(
            F.sort_array(F.collect_list(own)).alias(f"{score}_histogram")
            for score, own in zip(_SUMMARISED, bins, strict=True)
        )
    )


def _lexical() -> Column:
    def bleu(summed: pd.Series) -> pd.Series:
        return pd.Series(
            [None if pd.isna(s[0]) else corpus_bleu(list(map(int, s))) for s in summed]
        )

    sums = F.array(*(F.sum(F.col("bleu_statistics")[at]) for at in range(BLEU_STATISTICS)))
    values = {name: F.avg(F.col("lexical")[name]) for name in LEXICAL}
    values["bleu"] = F.pandas_udf(bleu, "double")(sums)  # type: ignore[call-overload]
    return F.create_map(*(part for name, value in values.items() for part in (F.lit(name), value)))
