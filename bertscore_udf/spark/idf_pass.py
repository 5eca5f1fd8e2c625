"""Pass 1: document counts, made on the executors. Only token ids and counts reach the driver."""

from collections.abc import Iterable, Iterator

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from bertscore_udf.metric.idf import COUNT_COLUMNS, DocumentCounter, Idf, fitted
from bertscore_udf.metric.recipe import Recipe
from bertscore_udf.metric.texts import MAX_CHARACTERS
from bertscore_udf.metric.tokens import Tokenizer


def fit_idf(pairs: DataFrame, recipe: Recipe) -> Idf:
    def count(batches: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        counter = DocumentCounter(Tokenizer(recipe.checkpoint, recipe.long_text))
        for batch in batches:
            counter.add(zip(batch["language"], batch["text"], batch["count"].tolist(), strict=True))
        if len(counts := counter.counts()):
            yield counts

    references = pairs.select("language", F.explode("references").alias("text"))
    distinct = (
        references.where(F.length("text") <= MAX_CHARACTERS).groupBy("language", "text").count()
    )
    counts = (
        distinct.mapInPandas(count, "language string, token_id long, document_count long")
        .groupBy("language", "token_id")
        .sum("document_count")
    )
    return fitted(pd.DataFrame(counts.collect(), columns=COUNT_COLUMNS))
