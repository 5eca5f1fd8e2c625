"""Pass 2: the iterator pandas UDF that scores pairs and runs the signals."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from bertscore_udf.encoder.texts import MAX_CHARACTERS
from bertscore_udf.metric.columns import MATCHES, REUSED, SCORES, TIMINGS
from bertscore_udf.metric.fit import FittedScorer
from bertscore_udf.metric.rows import Pair
from bertscore_udf.metric.statuses import REFUSED
from bertscore_udf.signals.base import Signal
from bertscore_udf.signals.lexical import LEXICAL
from bertscore_udf.spark.balance import Balancer
from bertscore_udf.spark.placement import Placement
from bertscore_udf.spark.worker import model_for, task_cores

_FIELDS = {
    "status": "string",
    "flags": "array<string>",
    **dict.fromkeys(SCORES, "double"),
    **dict.fromkeys(["best_reference", "candidate_tokens", "reference_tokens"], "int"),
    **dict.fromkeys(["checks", "signals", "backend", "outcome", "reason"], "string"),
    "bleu_statistics": "array<long>",
    "notices": "array<string>",
}
_JSON_FIELDS = {"checks": "map<string,string>", "signals": "map<string,double>"}
ADDED_COLUMNS = (*_FIELDS, "lexical", "signature", "idf_id")
_JOB_FIELDS = {
    MATCHES: "binary",
    REUSED: "boolean",
    "evidence": "array<float>",
    **dict.fromkeys(TIMINGS, "float"),
}
_Batch = tuple[pd.Series, pd.Series, pd.Series, pd.Series, pd.Series, pd.Series]
_RESULT = "_bertscore"


def own_columns() -> Column:
    """For a user's function. As JSON, so that pandas changes no value's type."""
    return F.to_json(F.struct("id", "prompt", "slices", "kept"))


@dataclass(frozen=True)
class ScoringUdf:
    """All that the UDF's closure holds. The encoder itself stays with the worker."""

    scorer: FittedScorer
    placement: Placement
    signals: Sequence[Signal] = ()
    keep_text: bool = True
    on_rows: Callable[[int], None] | None = None

    def apply(
        self,
        frame: DataFrame,
        candidate: Column,
        references: Column,
        language: Column,
        names: dict[str, str] | None = None,
        columns: Column | None = None,
        lent: Column | None = None,
        question: Column | None = None,
    ) -> DataFrame:
        """Adds ADDED_COLUMNS, or those in `names`, renamed. Runs no Spark action.

        The frame's own columns never pass through pandas. With `lent`, matches are kept too.
        """

        kinds = _FIELDS | (_JOB_FIELDS if lent is not None else {})

        def score(
            batches: Iterator[_Batch],
        ) -> Iterator[pd.DataFrame]:
            yield from self._score_batches(batches, [*kinds])

        def within_limit(text: Column) -> Column:
            return text.substr(1, MAX_CHARACTERS + 1)  # still too long, but fits a batch

        schema = ", ".join(f"{name} {kind}" for name, kind in kinds.items())
        # Nondeterministic, or a filter on a score would make the optimizer run the UDF twice.
        udf = F.pandas_udf(score, schema).asNondeterministic()  # type: ignore[call-overload]
        result = udf(
            within_limit(candidate),
            F.transform(references, within_limit),
            language,
            F.lit("") if columns is None else columns,
            (F.lit(None) if lent is None else lent).cast("binary"),
            F.lit("") if question is None else F.coalesce(question, F.lit("")),
        )
        fields = {name: F.col(_RESULT)[name] for name in kinds}
        fields |= {name: F.from_json(fields[name], kind) for name, kind in _JSON_FIELDS.items()}
        lexical = F.map_filter(fields["signals"], lambda name, _: name.isin(*LEXICAL))
        fields["lexical"] = F.when(fields["bleu_statistics"].isNotNull(), lexical)
        fields |= self._identity
        names = names or {name: name for name in ADDED_COLUMNS}
        added = (fields[name].alias(alias) for name, alias in names.items())
        return frame.withColumn(_RESULT, result).select("*", *added).drop(_RESULT)

    def apply_to_pairs(
        self, pairs: DataFrame, reuse: bool = False, question: Column | None = None
    ) -> DataFrame:
        """For rows of `pairs`. One that has a status already goes through without its texts."""
        is_open = F.col("status").isNull()
        given = {
            "candidate": F.when(is_open, F.col("candidate")),
            "references": F.when(is_open, F.col("references")).otherwise(F.array()),
            MATCHES: F.when(F.lit(reuse), F.col(MATCHES)),
        }
        # Equal rows are scored once if they lie side by side, so the question is sorted by too.
        then_by = [] if question is None else [question]
        spread = Balancer.of_pairs(pairs.withColumns(given)).tasks(
            self.placement.tasks or 1, *then_by
        )
        merged = {
            "status": F.coalesce("status", "_status"),
            "outcome": F.when(F.col("status") == REFUSED, "declined").otherwise(F.col("_outcome")),
            "flags": F.concat("flags", "_flags"),
            "signals": F.map_concat("signals", "_signals"),
            **{name: F.when(is_open, F.col(f"_{name}")) for name in ("backend", "notices")},
            MATCHES: F.col(f"_{MATCHES}"),
            REUSED: F.col(f"_{REUSED}") & F.lit(reuse),
        }
        names = {n: f"_{n}" if n in merged else n for n in (*ADDED_COLUMNS, *_JOB_FIELDS)}
        columns = own_columns() if any(each.needs_columns for each in self.signals) else None
        candidate, references, language = map(F.col, ("candidate", "references", "language"))
        scored = self.apply(
            spread, candidate, references, language, names, columns, F.col(MATCHES), question
        )
        return scored.withColumns(merged)

    @property
    def _identity(self) -> dict[str, Column]:
        return {
            "signature": F.lit(self.scorer.signature),
            "idf_id": F.lit(self.scorer.idf_id).cast("string"),
        }

    def _score_batches(self, batches: Iterator[_Batch], names: list[str]) -> Iterator[pd.DataFrame]:
        from bertscore_udf.scoring_task import ScoringTask

        def as_pairs(batch: tuple[pd.Series, ...]) -> list[Pair]:
            return [
                Pair(
                    c if isinstance(c, str) else None,
                    tuple(r),
                    language,
                    columns,
                    lent=lent,
                    question=question,
                )
                for c, r, language, columns, lent, question in zip(
                    *(each.tolist() for each in batch), strict=True
                )
            ]

        if (first := next(batches, None)) is None:  # an empty partition loads nothing
            return
        with model_for(self.scorer.settings, self.placement) as model:
            cores = task_cores(self.placement)
            task = ScoringTask(
                model,
                self.scorer,
                self.signals,
                self.keep_text,
                cores,
                self.on_rows,
                MATCHES in names,
            )
            for scores in task.run(map(as_pairs, chain([first], batches))):
                yield scores[names]
