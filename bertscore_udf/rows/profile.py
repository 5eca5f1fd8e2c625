"""What a set of pairs holds, and whether it can be scored. Only counts reach the driver."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from bertscore_udf.errors import InputError, listing
from bertscore_udf.metric.statuses import MALFORMED, STATUSES, UNMATCHED
from bertscore_udf.rows.logs.grading_question import GRADING_QUESTION_HASH
from bertscore_udf.rows.pairs import COPIES
from bertscore_udf.rows.request import PROBLEM_FILE
from bertscore_udf.spark.texts import expected_status

MAX_LANGUAGES = 200
MAX_SLICE_VALUES = 10_000
_EXAMPLES = 5
_OF_QUESTIONS = ("question", "prompt", "reference_hash")
_MOST_FILES = 100
_LOOKED_AT = 20_000  # characters
_MARKS = ("*", "`", "# ", "- ", "+ ", "|", "](")  # far quicker to look for than the pattern
_MARKDOWN = r"(?m)\*\*\S|^ {0,3}(?:#{1,6} |```|[-*+] |\|.*\|)|\]\(http|`[^`\n]+`"


@dataclass(frozen=True)
class InputProfile:
    rows: int
    statuses: dict[str, int]
    languages: dict[str, int]  # of the rows that have, or may get, a reference
    rows_without_id: int
    duplicates: int
    markdown: int  # answers that seem to hold some
    cleaned: int
    without_time: int
    with_question: int  # for the grader
    distinct: dict[str, int]  # about how many values the columns that may name a question have
    longest: int  # reference, in characters
    fingerprint: str


def profile_pairs(pairs: DataFrame) -> InputProfile:
    start = F.when(F.col("status").isNull(), F.col("candidate").substr(1, _LOOKED_AT))
    may_be_marked = reduce(or_, map(start.contains, _MARKS))
    language = F.when(
        ~F.coalesce(F.col("status").isin(MALFORMED, UNMATCHED), F.lit(False)), F.col("language")
    )
    groups = (
        pairs.groupBy(language.alias("language"), expected_status().alias("status"))
        .agg(
            F.count("*").alias("rows"),
            F.count("id").alias("ids"),
            F.sum(COPIES).alias(COPIES),
            *(F.approx_count_distinct(name).alias(f"{name}_values") for name in _OF_QUESTIONS),
            F.max(F.length(F.get("references", 0))).alias("longest"),
            # A sum does not depend on the order or the partitioning of the rows.
            F.sum(F.col("row_hash").cast("decimal(20,0)")).alias("hash"),
            F.count_if(may_be_marked & start.rlike(_MARKDOWN)).alias("markdown"),
            F.count_if(F.col("logged_candidate") != F.col("candidate")).alias("cleaned"),
            F.count_if(F.col("time").isNull()).alias("without_time"),
            F.count(GRADING_QUESTION_HASH).alias("with_question"),
        )
        .coalesce(1)  # or the limit is a job for each partition
        .limit(len(STATUSES) * (MAX_LANGUAGES + 2))
        .collect()
    )
    statuses: Counter[str] = Counter()
    languages: Counter[str] = Counter()
    for group in groups:
        statuses[group["status"]] += group["rows"]
        if group["language"] is not None:
            languages[group["language"]] += group["rows"]
    require_few_languages(list(languages))
    rows, total = statuses.total(), sum(int(group["hash"]) for group in groups)
    return InputProfile(
        rows,
        dict(statuses.most_common()),
        dict(sorted(languages.items())),
        rows - sum(group["ids"] for group in groups),
        sum(group[COPIES] for group in groups) - rows,
        sum(group["markdown"] for group in groups),
        sum(group["cleaned"] for group in groups),
        sum(group["without_time"] for group in groups),
        sum(group["with_question"] for group in groups),
        {name: max((g[f"{name}_values"] for g in groups), default=0) for name in _OF_QUESTIONS},
        max((group["longest"] or 0 for group in groups), default=0),
        hashlib.sha256(f"{rows} {total}".encode()).hexdigest()[:16],
    )


def require_few_languages(languages: Sequence[str]) -> None:
    if len(languages) > MAX_LANGUAGES:
        raise InputError(
            f"The language column has over {MAX_LANGUAGES} values, such as "
            f"{listing([each[:20] for each in languages], 3)}. Pass a column of codes like en."
        )


def require_unique_ids(pairs: DataFrame, column: str) -> None:
    counts = pairs.where(F.col("id").isNotNull()).groupBy("id").count()
    repeated = counts.where(F.col("count") > 1).orderBy(F.desc("count"), "id").limit(_EXAMPLES)
    if examples := [f'"{row["id"][:80]}" ({row["count"]} times)' for row in repeated.collect()]:
        raise InputError(
            f'Column "{column}" has duplicate ids, such as {", ".join(examples)}. '
            "For retries pass --duplicates last with --time-column; or pass --id-column a column "
            "that is unique."
        )


def require_few_slices(pairs: DataFrame, dimensions: Sequence[Sequence[str]]) -> None:
    for names in dimensions:
        values = pairs.select(F.array(*(F.col("slices")[name] for name in names))).distinct()
        if values.limit(MAX_SLICE_VALUES + 1).count() > MAX_SLICE_VALUES:
            raise InputError(
                f'The slice "{",".join(names)}" has over {MAX_SLICE_VALUES:,} distinct values. '
                "Slice by a group, such as a department, and not by an id or a text."
            )


def malformed_lines(pairs: DataFrame) -> tuple[dict[str, int], list[str]]:
    """How many rows could not be read in each file, and an example from the worst files."""
    files = (
        pairs.where(F.col("status") == MALFORMED)
        .groupBy(F.col(PROBLEM_FILE).alias("file"))
        .agg(F.count("*").alias("lines"), F.min("problem").alias("example"))
        .orderBy(F.desc("lines"), "file")
        .limit(_MOST_FILES)
        .collect()
    )
    return {row["file"]: row["lines"] for row in files}, [
        row["example"] for row in files[:_EXAMPLES]
    ]
