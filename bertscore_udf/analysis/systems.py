"""Ranks the values of a slice that answer the same questions, such as several systems."""

from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from bertscore_udf.analysis.measures import MEASURED
from bertscore_udf.analysis.slicing import question_of_row
from bertscore_udf.stats.significance import ALPHA, Moments, mean_of
from bertscore_udf.stats.views import Place, Ranking, SliceView

_MOST_SYSTEMS, _FEWEST_QUESTIONS = 30, 10
_SHARED = 0.8  # of the run's questions


def system_column(views: Sequence[SliceView], columns: Sequence[str]) -> str | None:
    """Takes the whole run's view first."""
    enough = max(_FEWEST_QUESTIONS, _SHARED * views[0].clusters)
    for column in columns:
        own = [each for each in views if each.dimension == column]
        shared = sum(each.clusters >= enough for each in own)
        if shared >= max(2, len(own) / 2) and len(own) <= _MOST_SYSTEMS:
            return column
    return None


def rank_systems(scores: DataFrame, column: str) -> Ranking:
    """A system ties with the best of those above it that a paired test cannot tell it from."""
    rows = scores.select(question_of_row(), F.col("slices")[column].alias("value"), MEASURED)
    means = (
        rows.dropna(subset=MEASURED).groupBy("question", "value").agg(F.avg(MEASURED).alias("x"))
    )
    step = F.col("x") - F.col("y")
    pairs = means.join(means.toDF("question", "other", "y"), "question").groupBy("value", "other")
    sums = pairs.agg(F.count("*"), F.sum(step), F.sum(step * step), F.avg("x")).collect()
    steps = {(row[0], row[1]): mean_of(Moments(*row[2:5])) for row in sums}
    ordered = sorted((row for row in sums if row[0] == row[1]), key=lambda r: (-r[5], r[0] or ""))
    places: list[Place] = []
    leader: Place | None = None
    for at, row in enumerate(ordered, start=1):
        gap = steps.get((leader.value, row[0])) if leader else None
        is_tied = leader and (gap is None or gap.p_two_sided > ALPHA)
        places.append(Place(leader.rank if leader and is_tied else at, row[0], row[5]))
        leader = leader if is_tied else places[-1]
    return Ranking(column, places)
