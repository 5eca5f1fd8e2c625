"""Pass 1: document counts, made on the executors. Only token ids and counts reach the driver."""

from collections.abc import Iterable, Iterator
from itertools import chain

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from bertscore_udf.encoder.texts import MAX_CHARACTERS
from bertscore_udf.encoder.tokens import Tokenizer
from bertscore_udf.metric.idf import COUNT_COLUMNS, Idf, count_documents, idf_from_counts
from bertscore_udf.metric.settings import ScorerSettings


def count_idf(pairs: DataFrame, settings: ScorerSettings) -> Idf:
    def count(batches: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        rows = chain.from_iterable(
            zip(batch["language"], batch["text"], batch["count"].tolist(), strict=True)
            for batch in batches
        )
        counts = count_documents(rows, Tokenizer(settings.checkpoint, settings.long_text))
        if len(counts):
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
    return idf_from_counts(pd.DataFrame(counts.collect(), columns=COUNT_COLUMNS))
