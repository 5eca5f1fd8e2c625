"""Checks that every row has its score, writes the slices, and completes the run."""

from pyspark.sql import functions as F

from bertscore_udf.analysis.slices import summarise
from bertscore_udf.errors import RunError
from bertscore_udf.metric.texts import SCORED
from bertscore_udf.record import COMPLETE, Threshold, now
from bertscore_udf.spark.audit import warn_of_backends
from bertscore_udf.stages.claim import Claim
from bertscore_udf.stages.scoring import scores_of
from bertscore_udf.storage.schemas import SLICES


def check_scores(claim: Claim, parts_scored: list[int]) -> None:
    record = claim.record
    tokens = F.when(
        F.col("part").isin(parts_scored), F.col("candidate_tokens") + F.col("reference_tokens")
    )
    groups = (
        scores_of(claim).groupBy("status", "backend").agg(F.count("*"), F.sum(tokens)).collect()
    )
    backends = sorted({backend for _, backend, _, _ in groups})
    if not record.audit:  # or the audit has said it
        warn_of_backends(backends)
    speed = sum(group[3] or 0 for group in groups) / record.timings["scores"]
    claim.note(backends=backends, tokens_per_second=speed if parts_scored else None)

    if (rows := sum(group[2] for group in groups)) != record.rows:
        raise RunError(
            f"{record.rows:,} rows were read but {rows:,} have scores. Another process may be "
            "writing this run. Run the command again with --overwrite."
        )
    unscored = [(status, count) for status, _, count, _ in groups if status not in SCORED]
    if (share := sum(count for _, count in unscored) / rows) > claim.config.max_unscored:
        causes = ", ".join(f"{count:,} {status}" for status, count in sorted(unscored))
        raise RunError(
            f"{share:.0%} of the rows are unscored ({causes}), and the limit is "
            f"{claim.config.max_unscored:.0%}. Mend the input, or run the command again with a "
            "higher --max-unscored, which keeps the scores made so far."
        )


def write_slices(claim: Claim, threshold: Threshold | None) -> None:
    config, record = claim.config, claim.record
    rule = threshold.rule_for(record) if threshold else None
    with claim.stage("slices", f"{record.rows:,} rows"):
        slices = summarise(scores_of(claim), config.dimensions, record.rows, config.lexical, rule)
        claim.write(SLICES, slices)


def complete(claim: Claim) -> None:
    claim.tables.create_views()
    claim.save(state=COMPLETE, finished_at=now())


def drop_texts_if_asked(claim: Claim) -> None:
    """After `complete`, so that a resume never lacks its pairs; and again on each rerun."""
    if not claim.config.keep_text:
        claim.runs.delete_texts(claim.record)
