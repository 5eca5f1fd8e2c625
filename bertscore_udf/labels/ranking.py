"""How well each metric tells accepted rows from rejected ones, and which to gate on."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from scipy.special import expit, logit

from bertscore_udf.analysis.measures import oriented
from bertscore_udf.config import CORRECT
from bertscore_udf.metric.columns import MEASURES
from bertscore_udf.signals.base import Measure
from bertscore_udf.spark.texts import map_of

_Z = 1.96
_LEAST_ROWS = 0.5  # of the labelled rows that a metric must have a value for, to be advised


@dataclass(frozen=True)
class Ranked:
    name: str
    auc: float  # the chance that an accepted row does better than a rejected one; a tie is half
    interval: tuple[float, float]
    rows: int


def rank_by_auc(labelled: DataFrame, measures: Sequence[Measure]) -> list[Ranked]:
    """DeLong's interval, with a question's rows as one cluster (Obuchowski, 1997)."""
    values = map_of({measure.name: oriented(measure) for measure in measures})
    rows = labelled.select(
        "question",
        (F.col("accept").cast("double") * F.col("weight")).alias("good"),
        ((~F.col("accept")).cast("double") * F.col("weight")).alias("bad"),
        F.explode(values).alias("metric", "x"),
    ).where(F.col("x").isNotNull())
    metric = Window.partitionBy("metric")

    def share_below(kind: str) -> Column:
        ties = F.sum(kind).over(
            metric.orderBy("x").rangeBetween(Window.currentRow, Window.currentRow)
        )
        return F.try_divide(
            F.sum(kind).over(metric.orderBy("x")) - ties / 2, F.sum(kind).over(metric)
        )

    def share(kind: str) -> Column:
        return F.try_divide(F.col(kind), F.sum(kind).over(metric))

    placed = rows.select(
        "metric",
        "question",
        (share("good") * share_below("bad")).alias("wins"),
        (share("bad") * (1 - share_below("good"))).alias("losses"),
        (share("good") + share("bad")).alias("weight"),
        F.least(*(F.count_if(F.col(kind) > 0).over(metric) for kind in ("good", "bad"))).alias(
            "fewest"
        ),
    )
    clusters = placed.groupBy("metric", "fewest", "question").agg(
        *(F.sum(name).alias(name) for name in ("wins", "losses", "weight")),
        F.count("*").alias("rows"),
    )
    influence = F.col("wins") + F.col("losses") - F.col("weight") * F.sum("wins").over(metric)
    sums = (
        clusters.withColumn("squared", influence**2)
        .groupBy("metric", "fewest")
        .agg(F.sum("wins"), F.sum("squared"), F.count("*"), F.sum("rows"))
    )
    found = [
        Ranked(name, round(auc, 12), _interval(auc, squared, count, fewest), rows)
        for name, fewest, auc, squared, count, rows in sums.collect()
        if fewest
    ]
    order = [measure.name for measure in measures]
    return sorted(found, key=lambda each: (-each.auc, order.index(each.name)))


def _interval(auc: float, squared: float, clusters: int, fewest: float) -> tuple[float, float]:
    if clusters < 2:
        return 0.0, 1.0
    if not 1e-9 < auc < 1 - 1e-9:  # the classes do not overlap, so no spread can be seen
        reach = 1 - 0.05 ** (1 / min(fewest, clusters))
        return max(0.0, auc - reach), min(1.0, auc + reach)
    reach = _Z * sqrt(squared * clusters / (clusters - 1)) / (auc * (1 - auc))
    return float(expit(logit(auc) - reach)), float(expit(logit(auc) + reach))


def advise(ranking: Sequence[Ranked], own_signals: Sequence[str]) -> tuple[str | None, str]:
    """The metric, and the advice in words."""
    labelled_rows = max((each.rows for each in ranking), default=0)
    usable = [each for each in ranking if each.rows >= _LEAST_ROWS * labelled_rows]
    useful = [each for each in usable if each.interval[0] > 0.5]
    backwards = "".join(
        f" {each.name} runs the other way: check --lower-is-better."
        for each in ranking
        if each.name in own_signals and each.interval[1] < 0.5
    )
    if not useful:
        return None, f"No metric is clearly better than chance here. Label more rows.{backwards}"
    best, others = useful[0], useful[1:]
    deciding = (*MEASURES, CORRECT)
    flags = f"--metric {best.name}" if best.name in deciding else f"--watch {best.name}"
    score = next((each.name for each in others if each.name in deciding), None)
    if best.name not in deciding and score:
        flags = f"--metric {score} {flags}"
    close = [each.name for each in others if each.auc >= best.interval[0]]
    doubt = f" These labels do not set it apart from {', '.join(close)}." if close else ""
    return best.name, f"Gate on {best.name}: bertscore gate RUN {flags}.{doubt}{backwards}"
