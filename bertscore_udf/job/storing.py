"""Stores the pairs that both passes read, each with the matches that the night before kept."""

from math import ceil

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from bertscore_udf.job.late_rows import rows_to_update, with_row_hash
from bertscore_udf.job.run_writer import RunWriter, stored_frame
from bertscore_udf.metric.columns import MATCHES
from bertscore_udf.metric.signature import encoder_key
from bertscore_udf.rows.checking import CheckedInput
from bertscore_udf.rows.logs.grading_question import GRADING_QUESTION_HASH
from bertscore_udf.rows.profile import has_reference
from bertscore_udf.rows.questions import with_questions
from bertscore_udf.spark.balance import Balancer, in_partitions
from bertscore_udf.spark.caching import SMALL_ROWS
from bertscore_udf.spark.dataset import SparkDataset, frame_of
from bertscore_udf.store.record import RunRecord
from bertscore_udf.store.schemas import PAIRS, SCORES
from bertscore_udf.store.writer.upkeep import delete_other_generations

NOT_SAMPLED = -2  # the part of the rows that a sample leaves out
_FILE_ROWS = 50_000


def store_pairs(writer: RunWriter, checked: CheckedInput, part_rows: int) -> list[str]:
    """Returns the languages that are still to be fitted."""
    record, updated = writer.record, writer.updated
    pairs = frame_of(with_questions(checked.pairs, record.question_kind, record.run_id))
    with writer.stage("pairs", f"{record.rows:,} rows"):
        if writer.is_first_try or writer.read(PAIRS).isEmpty():
            if not (writer.is_new_run or writer.replaced):
                delete_other_generations(writer.tables, record)
            late = updated and _late_rows(writer, pairs, updated, part_rows)
            writer.write(PAIRS, late or _all_rows(writer, pairs))
    if updated is None and record.input_fingerprint == checked.profile.fingerprint:
        return sorted(checked.profile.languages)
    counts = SparkDataset.of(writer.read(PAIRS).groupBy("language", "status").count()).collect()
    languages = sorted(set(counts["language"][has_reference(counts["status"])]))
    if updated is None:
        return languages
    late_rows, late_ids = int(counts["count"].sum()), writer.read(PAIRS).select("id")
    replaced = stored_frame(writer.runs, SCORES, updated).join(late_ids, "id", "left_semi")
    carried = updated.rows - replaced.count()
    writer.note(
        rows=carried + late_rows,
        parts=updated.parts + ceil(late_rows / part_rows),
        counts=record.counts | {"scored_by_update": late_rows, "carried_over": carried},
        text_kept=updated.text_kept,
        # Once most rows are others, what was said of the earlier ones no longer holds.
        updated_from=updated.version_history if carried >= late_rows or writer.regrades else [],
    )
    fitted = {*updated.scorer_baselines, *updated.idf_digests}
    return [language for language in languages if language not in fitted]


def to_score(writer: RunWriter) -> DataFrame:
    return writer.read(PAIRS).where(F.col("part") >= 0)


def _all_rows(writer: RunWriter, pairs: DataFrame) -> DataFrame:
    record = writer.record
    if not record.is_sample:
        return _in_parts(writer, pairs, record.rows, range(record.parts))
    sample = _in_parts(
        writer, pairs.where(F.col("weight") > 0), record.stored_rows, range(record.parts)
    )
    left_out = pairs.where(F.col("weight") == 0).withColumn("part", F.lit(NOT_SAMPLED))
    return sample.unionByName(left_out, allowMissingColumns=True)


def _late_rows(writer: RunWriter, pairs: DataFrame, run: RunRecord, part_rows: int) -> DataFrame:
    # Format 1 stored no hash of a row, so there it is taken from the texts.
    texts = with_row_hash(stored_frame(writer.runs, PAIRS, run))
    stored = texts if run.text_kept else stored_frame(writer.runs, SCORES, run)
    changed = rows_to_update(pairs, stored, writer.record.config.duplicates)
    if writer.regrades:
        changed = _with_unchanged_rows(changed, pairs, stored, run.text_kept)
    rows = max(1, changed.count())
    return _in_parts(writer, changed, rows, range(run.parts, run.parts + ceil(rows / part_rows)))


def _with_unchanged_rows(
    changed: DataFrame, pairs: DataFrame, stored: DataFrame, has_texts: bool
) -> DataFrame:
    """From the input where it has them, as no table has the question that the grader reads."""
    unchanged = stored.join(changed.select("id"), "id", "left_anti")
    in_input = pairs.join(unchanged.select("id", "row_hash"), ["id", "row_hash"], "left_semi")
    rows = changed.unionByName(in_input)
    if not has_texts:
        return rows
    others = unchanged.join(in_input.select("id"), "id", "left_anti").drop(MATCHES)
    return rows.unionByName(others, allowMissingColumns=True)


def _in_parts(writer: RunWriter, pairs: DataFrame, rows: int, parts: range) -> DataFrame:
    part, files = (
        Balancer.of_pairs(pairs).bins(len(parts), "part"),
        ceil(rows / len(parts) / _FILE_ROWS),
    )
    placed = _with_cached_matches(writer, pairs.withColumn("part", part + parts.start), rows)
    file = (F.col("part") - parts.start) * files + F.pmod(F.xxhash64("id"), files).cast("int")
    return in_partitions(placed, file, len(parts) * files)


def _with_cached_matches(writer: RunWriter, pairs: DataFrame, rows: int) -> DataFrame:
    """The join finds cache candidates. The worker uses one only if its token hash matches."""
    if (source_run := _cache_source_run(writer)) is None:
        return pairs.withColumn(MATCHES, F.lit(None).cast("binary"))
    kept = stored_frame(writer.runs, SCORES, source_run).where(F.col(MATCHES).isNotNull())
    # BERTScore's matches serve under any question. The grader's results serve only under their own.
    same_texts = ["candidate_hash", "reference_hash"]
    pairs = _join_matches(pairs, kept, same_texts, rows)
    kept = kept.where(F.col(GRADING_QUESTION_HASH).isNotNull())
    if kept.isEmpty():  # spares a shuffle
        return pairs
    pairs = pairs.withColumnRenamed(MATCHES, "of_any_question")
    pairs = _join_matches(pairs, kept, [*same_texts, GRADING_QUESTION_HASH], rows)
    return pairs.withColumn(MATCHES, F.coalesce(MATCHES, "of_any_question"))


def _join_matches(pairs: DataFrame, kept: DataFrame, hashes: list[str], rows: int) -> DataFrame:
    """Of several stored rows, one without a question is preferred: no other join finds it."""
    preferred = F.min_by(MATCHES, F.col(GRADING_QUESTION_HASH).isNotNull()).alias(MATCHES)
    # By a key of its own, so that each side is a plain shuffle and Spark can split a busy pair.
    key = F.concat_ws(" ", *hashes)
    kept = kept.groupBy(*hashes).agg(preferred).select(key.alias("pair"), MATCHES)
    kept = kept.hint("merge") if rows <= SMALL_ROWS else kept  # a broadcast is a job of its own
    return pairs.withColumn("pair", key).join(kept, "pair", "left").drop("pair")


def _cache_source_run(writer: RunWriter) -> RunRecord | None:
    """The series' last complete night with this encoder, or the run that is graded again."""
    record = writer.record
    if writer.regrades:
        return writer.updated
    earlier = writer.runs.before(record.series, record.date, record.started_at)
    alike = (
        run
        for run in reversed(earlier if record.config.reuse else [])
        if run.run_id != record.run_id
        and encoder_key(run.scorer_settings) == encoder_key(record.scorer_settings)
    )
    return next(alike, None)
