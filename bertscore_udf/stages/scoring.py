"""Stores the pairs, and scores them a part at a time. Parts that are there already stay."""

import logging

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from bertscore_udf.checks.facts import FactChecks
from bertscore_udf.metric.signature import Metric
from bertscore_udf.spark.audit import audit
from bertscore_udf.spark.balance import Balancer
from bertscore_udf.spark.placement import place
from bertscore_udf.spark.scoring import Scoring
from bertscore_udf.stages.claim import Claim
from bertscore_udf.stages.progress import Progress, watching
from bertscore_udf.storage.schemas import PAIRS, SCORES, SLICES

log = logging.getLogger(__name__)


def store_pairs(claim: Claim, pairs: DataFrame) -> DataFrame:
    record = claim.record
    with claim.stage("pairs", f"{record.rows:,} rows"):
        if not (claim.replaces and claim.read(PAIRS).limit(1).count()):
            for table in (SLICES, SCORES, PAIRS) if claim.replaces else ():
                claim.tables.delete(table, run_id=record.run_id)
            part = Balancer(pairs, F.col("candidate"), F.col("references")).parts(record.parts)
            marked = pairs.withColumns({"part": part, "generation": F.lit(record.generation)})
            claim.write(PAIRS, marked.repartition(record.parts, "part"))
    return claim.read(PAIRS)


def score_parts(
    claim: Claim, metric: Metric, pairs: DataFrame, progress: Progress | None
) -> list[int]:
    """Returns the parts that it scored."""
    config, record, spark = claim.config, claim.record, claim.tables.spark
    if metric.recipe.dtype != "float32":
        with claim.stage("audit", f"{metric.recipe.dtype} against float32"):
            claim.note(audit=audit(pairs, metric, place(spark, 1, 1, config.device)))
    sizes = _part_sizes(pairs) if record.parts > 1 else {0: record.rows}
    finished = _part_sizes(scores_of(claim)) if claim.replaces else {}
    missing = sorted(part for part, rows in sizes.items() if finished.get(part) != rows)
    done = record.rows - sum(sizes[part] for part in missing)
    pooled = metric.recipe.references == "pooled"
    checks = FactChecks(config.fact_checks, config.required_terms, config.banned_terms, pooled)

    with claim.stage(
        "scores", f"{record.rows - done:,} rows, {len(missing)} of {len(sizes)} parts"
    ):
        for part in missing:
            log.debug("scores: part %d of %d", part + 1, record.parts)
            placement = place(spark, sizes[part], config.partitions, config.device)
            with watching(progress, done, sizes[part], record.rows) as tally:
                scoring = Scoring(
                    metric, placement, checks, config.lexical, config.keep_text, tally
                )
                scored = scoring.apply_to_pairs(pairs.where(F.col("part") == part))
                claim.write(SCORES, scored.drop("candidate", "references"), slow=True, part=part)
            done += sizes[part]
    return missing


def scores_of(claim: Claim) -> DataFrame:
    """The run's rows that its present scorer wrote."""
    same_idf = F.col("idf_id").eqNullSafe(F.lit(claim.record.idf_id))
    return claim.read(SCORES).where((F.col("signature") == claim.record.signature) & same_idf)


def _part_sizes(rows: DataFrame) -> dict[int, int]:
    return {row[0]: row[1] for row in rows.groupBy("part").count().collect()}
