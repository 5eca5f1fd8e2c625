"""Pass 2: the iterator pandas UDF that scores pairs."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from bertscore_udf.checks.facts import FactChecks
from bertscore_udf.metric import texts
from bertscore_udf.metric.columns import SCORES
from bertscore_udf.metric.rows import Pair
from bertscore_udf.metric.signature import Metric
from bertscore_udf.spark.balance import Balancer
from bertscore_udf.spark.placement import Placement
from bertscore_udf.spark.worker import engine_for

NOTICE = " | "  # in `backend`, what follows this is a warning for the user
_FIELDS = {
    "status": "string",
    "flags": "array<string>",
    **dict.fromkeys(SCORES, "double"),
    **dict.fromkeys(["best_reference", "candidate_tokens", "reference_tokens"], "int"),
    **dict.fromkeys(["checks", "lexical", "backend"], "string"),
    "bleu_statistics": "array<long>",
}
_JSON_FIELDS = {"checks": "map<string,string>", "lexical": "map<string,double>"}
ADDED_COLUMNS = (*_FIELDS, "signature", "idf_id")


@dataclass(frozen=True)
class Scoring:
    """All that the UDF's closure holds. The encoder itself stays with the worker."""

    metric: Metric
    placement: Placement
    checks: FactChecks | None = None
    lexical: bool = False
    keep_text: bool = True
    on_rows: Callable[[int], None] | None = None

    def apply(
        self,
        frame: DataFrame,
        candidate: Column,
        references: Column,
        language: Column,
        prefix: str = "",
    ) -> DataFrame:
        """The frame with ADDED_COLUMNS. Its own columns never pass through pandas."""

        def score(
            batches: Iterator[tuple[pd.Series, pd.Series, pd.Series]],
        ) -> Iterator[pd.DataFrame]:
            yield from self._score_batches(batches)

        def within_limit(text: Column) -> Column:
            return text.substr(1, texts.MAX_CHARACTERS + 1)  # still too long, but fits a batch

        schema = ", ".join(f"{name} {kind}" for name, kind in _FIELDS.items())
        # Nondeterministic, or a filter on a score would make the optimizer run the UDF twice.
        udf = F.pandas_udf(score, schema).asNondeterministic()  # type: ignore[call-overload]
        result = udf(within_limit(candidate), F.transform(references, within_limit), language)
        fields = {name: F.col("_bertscore")[name] for name in _FIELDS}
        fields |= {name: F.from_json(fields[name], kind) for name, kind in _JSON_FIELDS.items()}
        fields["signature"] = F.lit(self.metric.signature)
        fields["idf_id"] = F.lit(self.metric.idf and self.metric.idf.id).cast("string")
        return (
            Balancer(frame, candidate, references)
            .tasks(self.placement.tasks)
            .withColumn("_bertscore", result)
            .select("*", *(column.alias(prefix + name) for name, column in fields.items()))
            .drop("_bertscore")
        )

    def apply_to_pairs(self, pairs: DataFrame) -> DataFrame:
        is_read = F.col("problem").isNull()
        candidate = F.when(is_read, F.col("candidate"))
        scored = self.apply(pairs, candidate, F.col("references"), F.col("language"))
        return scored.withColumn(
            "status", F.when(is_read, F.col("status")).otherwise(texts.MALFORMED)
        )

    def _score_batches(
        self, batches: Iterator[tuple[pd.Series, pd.Series, pd.Series]]
    ) -> Iterator[pd.DataFrame]:
        from bertscore_udf.metric.engine import Stream

        stream = None
        for batch in batches:
            if stream is None:  # only now, so that an empty partition loads nothing
                engine = engine_for(self.metric.recipe, self.placement)
                encoder, stream = engine.encoder, Stream(engine, self.metric, self.on_rows)
            pairs = [
                Pair(c if isinstance(c, str) else None, tuple(r), language)
                for c, r, language in zip(*batch, strict=True)
            ]
            scores = stream.score(pairs)
            self._add_checks(scores, pairs)
            backend = f"{encoder.device.type}, {encoder.forward.name}"
            scores["backend"] = NOTICE.join([backend, *encoder.notices])
            yield scores[list(_FIELDS)]

    def _add_checks(self, scores: pd.DataFrame, pairs: Sequence[Pair]) -> None:
        from bertscore_udf.checks.lexical import lexical_scores

        checks: list[str] = ["{}"] * len(pairs)
        lexical: list[str | None] = [None] * len(pairs)
        statistics: list[list[int] | None] = [None] * len(pairs)
        for at, (pair, status, flags) in enumerate(
            zip(pairs, scores["status"], scores["flags"], strict=True)
        ):
            if status not in texts.SCORED or not (self.checks or self.lexical):
                continue
            real = [text for text in pair.references if text and texts.has_text(text)]
            if self.checks and status == texts.OK:
                found = self.checks.check(pair.candidate or "", real, pair.language)
                flags.extend(found)
                if found and self.keep_text:
                    checks[at] = _json({flag: _json(d._asdict()) for flag, d in found.items()})
            if self.lexical:
                real = ["\n".join(real)] if self.metric.recipe.references == "pooled" else real
                values, statistics[at] = lexical_scores(pair.candidate or "", real, pair.language)
                lexical[at] = _json(values)
        for name, column in (
            ("checks", checks),
            ("lexical", lexical),
            ("bleu_statistics", statistics),
        ):
            scores[name] = pd.Series(column, dtype=object)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
