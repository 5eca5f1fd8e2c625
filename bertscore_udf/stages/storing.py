"""Stores the pairs that both passes read. For an update, carries the unchanged rows over."""

from math import ceil

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from bertscore_udf.inputs.pairs import COPIES
from bertscore_udf.inputs.profile import profile_pairs
from bertscore_udf.inputs.questions import question_hash
from bertscore_udf.record import RunRecord
from bertscore_udf.spark.balance import Balancer
from bertscore_udf.stages.late_rows import rows_to_update, with_row_hash
from bertscore_udf.stages.reading import CheckedInput
from bertscore_udf.stages.run_writer import RunWriter
from bertscore_udf.tables.schemas import PAIRS, SCORES

CARRIED = -1  # the part of the rows that an update does not score again
NOT_SAMPLED = -2


def store_pairs(
    writer: RunWriter, checked: CheckedInput, part_rows: int, to_update: RunRecord | None
) -> list[str]:
    """Returns the languages that are still to be fitted."""
    record = writer.record
    pairs = checked.pairs.withColumn("question", question_hash(record.question_kind, record.run_id))
    with writer.stage("pairs", f"{record.rows:,} rows"):
        if writer.is_first_try or writer.read(PAIRS).isEmpty():
            if not (writer.is_first_try or writer.replaced):
                writer.runs.delete_other_generations(record)
            if to_update:
                _store_update(writer, pairs, part_rows, to_update)
            else:
                writer.write(PAIRS, _to_store(pairs, record))
    if to_update is None and record.input_fingerprint == checked.profile.fingerprint:
        return list(checked.profile.languages)
    own = writer.read(PAIRS).where(F.col("part") != CARRIED)
    stored = profile_pairs(with_row_hash(own).withColumn(COPIES, F.lit(1)))
    if to_update is None:
        return list(stored.languages)
    carried = _not_scored_again(writer, writer.runs.rows(SCORES, to_update)).count()
    counts = record.counts | {"scored_by_update": stored.rows, "carried_over": carried}
    writer.note(
        rows=carried + stored.rows,
        parts=ceil(stored.rows / part_rows),
        counts=counts,
        text_kept=to_update.text_kept,
        # Once most rows are others, what was said of the earlier ones no longer holds.
        updated_from=to_update.generations if carried >= stored.rows else [],
    )
    fitted = {*to_update.scorer_baselines, *to_update.idf_digests}
    return [language for language in stored.languages if language not in fitted]


def carry_scores_over(writer: RunWriter, to_update: RunRecord) -> None:
    """A new language changes the signature, but no score of another language."""
    scores, record = writer.runs.rows(SCORES, to_update), writer.record
    identity = {"signature": F.lit(record.signature), "idf_id": F.lit(record.idf_id)}
    writer.write(SCORES, _not_scored_again(writer, scores).withColumns(identity), part=CARRIED)


def to_score(writer: RunWriter) -> DataFrame:
    return writer.read(PAIRS).where(F.col("part") >= 0)


def _to_store(pairs: DataFrame, record: RunRecord) -> DataFrame:
    if not record.is_sample:
        return _in_parts(pairs, record.parts)
    left_out = pairs.where(F.col("weight") == 0).withColumn("part", F.lit(NOT_SAMPLED))
    return _in_parts(pairs.where(F.col("weight") > 0), record.parts).unionByName(left_out)


def _store_update(writer: RunWriter, pairs: DataFrame, part_rows: int, run: RunRecord) -> None:
    earlier = with_row_hash(writer.runs.rows(PAIRS, run))
    stored = earlier if run.text_kept else writer.runs.rows(SCORES, run)
    changed = rows_to_update(pairs, stored, writer.record.config.duplicates)
    carried = earlier.join(changed.select("id"), "id", "left_anti").withColumn(
        "part", F.lit(CARRIED)
    )
    parts = _in_parts(changed, max(1, ceil(changed.count() / part_rows)))
    writer.write(PAIRS, parts.unionByName(carried, allowMissingColumns=True))


def _not_scored_again(writer: RunWriter, scores: DataFrame) -> DataFrame:
    return scores.join(to_score(writer).select("id"), "id", "left_anti")


def _in_parts(pairs: DataFrame, count: int) -> DataFrame:
    part = Balancer(pairs, F.col("candidate"), F.col("references")).parts(count)
    return pairs.withColumn("part", part).repartition(count, "part")
