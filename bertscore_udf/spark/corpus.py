"""References in a DataFrame, to fit on."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from bertscore_udf.metric.baseline import Baseline
from bertscore_udf.metric.idf import Idf
from bertscore_udf.metric.settings import ScorerSettings
from bertscore_udf.spark.baseline_pass import measure_baselines
from bertscore_udf.spark.idf_pass import count_idf
from bertscore_udf.spark.placement import Placement


@dataclass(frozen=True)
class FrameCorpus:
    pairs: DataFrame  # has `language` and `references`
    settings: ScorerSettings
    placement: Placement

    def count_idf(self, languages: Sequence[str]) -> Idf:
        return count_idf(self.pairs.where(F.col("language").isin(list(languages))), self.settings)

    def measure_baselines(self, languages: Sequence[str]) -> dict[str, Baseline | None]:
        return measure_baselines(self.pairs, self.settings, languages, self.placement)
