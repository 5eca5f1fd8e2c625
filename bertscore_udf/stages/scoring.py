"""Pass 2: scores the stored pairs a part at a time. Parts that are there already stay."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from bertscore_udf.config import ExecutionSettings
from bertscore_udf.errors import warn
from bertscore_udf.metric.fit import FittedScorer
from bertscore_udf.signals.base import Signal
from bertscore_udf.spark.audit import audit, past_bounds
from bertscore_udf.spark.placement import place, with_scoring_resources
from bertscore_udf.spark.udf import ScoringUdf
from bertscore_udf.stages.progress import Progress, watching
from bertscore_udf.stages.run_writer import RunWriter
from bertscore_udf.stages.storing import to_score
from bertscore_udf.tables.schemas import SCORES

log = logging.getLogger(__name__)


def score_parts(
    writer: RunWriter,
    scorer: FittedScorer,
    signals: Sequence[Signal],
    execution: ExecutionSettings,
    progress: Progress | None,
) -> list[int]:
    """Returns the parts that it scored."""
    pairs, record, spark = to_score(writer), writer.record, writer.tables.spark
    if scorer.settings.dtype != "float32":
        with writer.stage("audit", f"{scorer.settings.dtype} against float32"):
            writer.note(audit=audit(pairs, scorer, place(spark, 1, 1, execution.device)))
        if fault := past_bounds(scorer.settings.dtype, writer.record.audit):
            warn(fault)
            writer.note(warnings=list(dict.fromkeys([*record.warnings, fault])))
            scorer = replace(scorer, settings=replace(scorer.settings, dtype="float32"))
    is_one_part = writer.is_first_try and record.parts == 1
    sizes = {0: record.stored_rows} if is_one_part else _part_sizes(pairs)
    finished = {} if writer.is_first_try else _part_sizes(scores_of(writer))
    missing = sorted(part for part, rows in sizes.items() if finished.get(part) != rows)
    done = record.stored_rows - sum(sizes[part] for part in missing)

    with writer.stage(
        "scores", f"{record.stored_rows - done:,} rows, {len(missing)} of {len(sizes)} parts"
    ):
        for part in missing:
            log.debug("scores: part %d of %d", part + 1, record.parts)
            placement = place(spark, sizes[part], execution.partitions, execution.device)
            with watching(progress, done, sizes[part], record.stored_rows) as counter:
                udf = ScoringUdf(scorer, placement, signals, record.config.keep_text, counter)
                scored = udf.apply_to_pairs(pairs.where(F.col("part") == part))
                scored = scored.withColumns(
                    {"origin": F.lit(None), "signature": F.lit(record.signature)}
                )
                writer.write(SCORES, with_scoring_resources(scored), slow=True, part=part)
            done += sizes[part]
    return missing


def scores_of(writer: RunWriter) -> DataFrame:
    """The run's rows that its present scorer wrote."""
    same_idf = F.col("idf_id").eqNullSafe(F.lit(writer.record.idf_id))
    return writer.read(SCORES).where((F.col("signature") == writer.record.signature) & same_idf)


def _part_sizes(rows: DataFrame) -> dict[int, int]:
    return {row[0]: row[1] for row in rows.groupBy("part").count().collect()}
