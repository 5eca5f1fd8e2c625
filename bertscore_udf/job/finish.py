"""Checks that every row has its score, writes the slices, and completes the run."""

import logging
from collections import Counter
from contextlib import nullcontext

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from bertscore_udf.analysis.slicing import with_kept_as_slices
from bertscore_udf.analysis.summary import summarise
from bertscore_udf.config import CORRECT
from bertscore_udf.errors import RunError, cause_of, warn
from bertscore_udf.job.run_writer import RunWriter
from bertscore_udf.job.scoring import scores_of
from bertscore_udf.metric.columns import REUSED, TIMINGS
from bertscore_udf.metric.statuses import UNMATCHED, UNSCORED
from bertscore_udf.signals.correct import grader_summary
from bertscore_udf.spark.caching import SMALL_ROWS, cached
from bertscore_udf.store.record import COMPLETE, Threshold, now
from bertscore_udf.store.schemas import RUNS, SLICES, VERDICTS

log = logging.getLogger(__name__)


def summarise_run(
    writer: RunWriter, parts_scored: list[int], max_unscored: float, threshold: Threshold | None
) -> None:
    is_small = writer.record.stored_rows <= SMALL_ROWS
    with cached(scores_of(writer)) if is_small else nullcontext(scores_of(writer)) as scores:
        _check_scores(writer, scores, parts_scored, max_unscored)
        _write_slices(writer, scores, threshold)


def _check_scores(
    writer: RunWriter, scores: DataFrame, parts_scored: list[int], max_unscored: float
) -> None:
    record = writer.record
    tokens = F.when(
        F.col("part").isin(parts_scored), F.col("candidate_tokens") + F.col("reference_tokens")
    )
    totals = (
        F.count("*").alias("rows"),
        F.sum(tokens).alias("tokens"),
        F.sum("weight").alias("weight"),
        F.count_if(REUSED).alias(REUSED),
        *(F.sum(name).alias(name) for name in TIMINGS),
    )
    groups = scores.groupBy("status", "backend", "notices").agg(*totals).collect()
    notices: Counter[str] = Counter()
    for group in groups:
        notices.update(dict.fromkeys(group["notices"] or (), group["rows"]))
    said = [f"{notice.rstrip('.')} ({rows:,} rows)." for notice, rows in sorted(notices.items())]
    for notice in said:
        warn(notice)
    writer.note(warnings=list(dict.fromkeys([*record.warnings, *said])))
    speed = sum(group["tokens"] or 0 for group in groups) / record.timings["scores"]
    backends = sorted({group["backend"] for group in groups} - {None})
    writer.note(backends=backends, tokens_per_second=speed if parts_scored else None)
    if record.config.reuse:
        writer.note(counts=record.counts | {REUSED: (reused := sum(g[REUSED] for g in groups))})
        log.info("reused: %s of %s rows", f"{reused:,}", f"{record.stored_rows:,}")
    seconds, grader_seconds = (sum(group[name] or 0 for group in groups) for name in TIMINGS)
    if parts_scored and seconds:
        log.info("grader: %s", grader_summary(record.measure(CORRECT), grader_seconds / seconds))

    if (rows := sum(group["rows"] for group in groups)) != record.stored_rows:
        raise RunError(
            f"{record.stored_rows:,} rows were read but {rows:,} have scores. Another process "
            "may be writing this run. Run the command again with --overwrite."
        )
    unscored = [
        (group["status"], round(group["weight"])) for group in groups if group["status"] in UNSCORED
    ]
    matched = sum(group["weight"] for group in groups if group["status"] != UNMATCHED)
    if (share := sum(count for _, count in unscored) / matched) > max_unscored:
        causes = ", ".join(f"{count:,} {status}" for status, count in sorted(unscored))
        raise RunError(
            f"{share:.0%} of the rows are unscored ({causes}), and the limit is "
            f"{max_unscored:.0%}. Mend the input, or run the command again with a "
            "higher --max-unscored, which keeps the scores made so far."
        )


def _write_slices(writer: RunWriter, scores: DataFrame, threshold: Threshold | None) -> None:
    record = writer.record
    rule = threshold.rule_for(record) if threshold else None
    with writer.stage("slices", f"{record.rows:,} rows"):
        added = [name for name in record.slice_columns if name not in record.config.slice_columns]
        scores = with_kept_as_slices(scores, added)
        writer.write(SLICES, summarise(scores, record.dimensions, record, rule))


def complete(writer: RunWriter) -> None:
    log.debug("complete: started")
    writer.tables.create_views()
    edition = writer.whole.model_dump(include={"generation", "last_update", "is_merging"})
    writer.save(state=COMPLETE, finished_at=now(), **edition)


def tidy_up(writer: RunWriter) -> None:
    """After `complete`, so that a resume never lacks its pairs; and again on each rerun."""
    if writer.record.is_merging:
        writer.record = writer.runs.merge_update(writer.record)
    record, config = writer.record, writer.record.config
    if not (writer.is_new_run or record.pending):
        log.debug("tidy up: started")
        writer.runs.delete_other_generations(record)
    # An update of a pruned run holds only the late rows' texts.
    if not config.keep_text or (config.update and not record.text_kept):
        writer.record = writer.runs.delete_texts(record)
    try:
        if writer.tables.has_many_files(RUNS):
            for table in (SLICES, VERDICTS, RUNS):  # `runs` last, so the next run tries again
                writer.tables.compact(table)
    except Exception as error:  # the run is complete all the same
        warn(f"The small tables were not compacted: {cause_of(error)}")
