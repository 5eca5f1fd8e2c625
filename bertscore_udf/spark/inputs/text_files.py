"""CSV, JSON and xlsx on any file system. Spark reads and splits them; the executors parse them.

Spark's own parsers turn a bad row into nulls, read a key in another case as null, and know
neither title rows nor Windows-1252.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import reduce
from itertools import groupby, islice
from typing import Any
from urllib.parse import unquote

import pandas as pd
from pyspark.sql import Column, DataFrame, SparkSession, Window
from pyspark.sql import functions as F

from bertscore_udf.errors import InputError
from bertscore_udf.locations import display_name
from bertscore_udf.rows.extraction import SUMMARY, Extraction
from bertscore_udf.rows.file_summaries import FileSummary, check_summaries, merge_summaries
from bertscore_udf.rows.files import detection
from bertscore_udf.rows.files.streams import PARQUET
from bertscore_udf.rows.request import PROBLEM, PROBLEM_COLUMNS, Request
from bertscore_udf.rows.source import Source
from bertscore_udf.spark.caching import cached
from bertscore_udf.spark.dataset import SparkDataset
from bertscore_udf.spark.inputs.listing import PARQUET_FILE, File, file_reader, read_on_the_driver
from bertscore_udf.spark.inputs.sql import checking_where, expression_columns, typed_for_where

_SMALLEST_SPLIT = 4 * 2**20  # Spark splits no smaller file
_LARGEST_WHOLE = 128 * 2**20  # a larger file reaches Python a line at a time
_MOST_SPLIT_FILES = 64  # each costs a Spark job, and more files keep the executors busy unsplit
_SAMPLE_LINES = 1_000
_SAMPLE_LINE_BYTES = 8 * detection.SAMPLE_BYTES
_BATCH_ROWS = 2_000
_BINARY = re.compile(rf"\.(xls[xm]?|eval)$|{PARQUET_FILE.pattern}", re.I)
_PYTHON_CODECS = re.compile(r"\.(gz|bz2)$", re.I)
_HADOOP_CODECS = re.compile(r"\.(deflate|lz4|snappy|zst)$", re.I)


@contextmanager
def text_source(
    spark: SparkSession, files: Sequence[File], name: str, request: Request
) -> Iterator[Source]:
    extraction = Extraction(request)
    with cached(_Reader(spark, extraction).parse(files)) as parsed:
        summaries = merge_summaries(_summaries(parsed))
        warnings = check_summaries(summaries, request)
        total = reduce(FileSummary.merged, summaries, FileSummary(name))
        rows = parsed.where(F.col(SUMMARY).isNull())
        if (request.where or request.expressions) and total.columns:
            rows = _under_sql(rows, extraction, total)
        elif request.expressions:
            rows = rows.withColumns(dict.fromkeys(request.expressions, F.lit(None).cast("string")))
        frame = rows.select(*request.columns, *request.expressions, *PROBLEM_COLUMNS)
        yield total.as_source(name, SparkDataset.of(frame), warnings)


def _summaries(parsed: DataFrame) -> Iterator[FileSummary]:
    """Summaries that differ only in file name and counts are sent to the driver once."""
    fields, per_file = F.from_json(SUMMARY, "map<string,string>"), ("file", "rows", "other_spans")
    kind = F.to_json(F.map_filter(fields, lambda name, _: ~name.isin(*per_file, "sample")))
    kinds = parsed.where(F.col(SUMMARY).isNotNull()).groupBy(kind)
    files = F.to_json(F.collect_list(F.array(*(fields[name] for name in per_file))))
    for _, first, alike in sorted(kinds.agg(F.min(SUMMARY), files).collect()):
        whole = FileSummary(**json.loads(first))
        for file, rows, other_spans in json.loads(alike):
            yield replace(whole, file=file, rows=int(rows), other_spans=int(other_spans))


def starts_as_parquet(spark: SparkSession, file: File) -> bool:
    first = _lines(spark, [file]).where(F.col("offset") == 0).select(F.substring("bytes", 1, 4))
    return any(bytes(row[0]) == PARQUET for row in first.head(1))


def _under_sql(rows: DataFrame, extraction: Extraction, total: FileSummary) -> DataFrame:
    """The rows that meet --where, with each expression. Malformed lines stay."""
    request = extraction.request
    typed = (
        typed_for_where(F.col(column), name, total.types[name], request.sql)
        for column, name in extraction.where_columns.items()
        if name in total.types
    )
    both = rows.select(F.struct("*").alias("_row"), *typed)
    if request.where:
        with checking_where(is_being_parsed=True):
            both = both.where(F.col("_row")[PROBLEM].isNotNull() | F.expr(request.where))
            both.schema  # noqa: B018  Spark Connect analyses lazily
    return both.select("_row.*", *expression_columns(both, request))


@dataclass(frozen=True)
class _Reader:
    spark: SparkSession
    extraction: Extraction

    def parse(self, files: Sequence[File]) -> DataFrame:
        """Each file goes to Python in one of three ways: in splits, whole, or line by line."""
        hidden, smallest = [file for file in files if file.is_hidden], self._smallest_split()
        files = [file for file in files if not file.is_hidden]
        large = [file for file in files if (file.size or 0) > smallest and not _is_packed(file)]
        large = sorted(large, key=lambda file: -(file.size or 0))[:_MOST_SPLIT_FILES]
        layouts = {file: layout for file in large if (layout := self._layout_if_splittable(file))}
        others = [file for file in files if file not in layouts]
        streamed = {file for file in others if _is_streamed(file)}
        frames = [
            _parsed(_lines(self.spark, [file]), replace(self.extraction, layout=layout))
            for file, layout in layouts.items()
        ]
        if whole := [file.path for file in others if file not in streamed]:
            reader = file_reader(self.spark).format("binaryFile")
            read = reader.load(whole, recursiveFileLookup=True)
            read = read.select(*_place(), F.col("content").alias("bytes"))
            frames.append(_parsed(read, self.extraction))
        if sum(file.size or 0 for file in hidden) > _LARGEST_WHOLE:
            raise InputError(
                f"Spark cannot read {hidden[0].path}, as its name starts with _. Rename it."
            )
        if hidden:
            in_hand = [(file.path, 0, read_on_the_driver(self.spark, file)) for file in hidden]
            read = self.spark.createDataFrame(in_hand, "path string, offset long, bytes binary")
            frames.append(_parsed(read, self.extraction))
        if streamed:
            lines = _lines(self.spark, sorted(streamed)).repartition("path")
            in_order = lines.sortWithinPartitions("path", "offset", "line")
            frames.append(_parsed(in_order.withColumn("offset", F.lit(0)), self.extraction))
        return reduce(lambda one, other: one.unionByName(other), frames)

    def _smallest_split(self) -> int:
        with suppress(Exception):  # it may have a unit, and serverless clusters hide it
            stated = self.spark.conf.get("spark.sql.files.maxPartitionBytes") or ""
            return min(_SMALLEST_SPLIT, int(stated.removesuffix("b")))
        return _SMALLEST_SPLIT

    def _layout_if_splittable(self, file: File) -> detection.Layout | None:
        lines = _lines(self.spark, [file])
        try:
            layout = detection.sniff(_first_lines(lines), file.name, self.extraction.request)
        except InputError:  # reading it whole gives the message
            return None
        if not layout.has_a_row_a_line:
            return None
        quotes = F.regexp_count(F.col("bytes").cast("string"), F.lit('"'))
        has_open_quote = layout.table is not None and not lines.where(quotes % 2 == 1).isEmpty()
        return None if has_open_quote else layout


def _is_packed(file: File) -> bool:
    return any(pattern.search(file.name) for pattern in (_BINARY, _PYTHON_CODECS, _HADOOP_CODECS))


def _is_streamed(file: File) -> bool:
    is_large = (file.size or 0) > _LARGEST_WHOLE and not _BINARY.search(file.name)
    return is_large or _HADOOP_CODECS.search(file.name) is not None


def _lines(spark: SparkSession, files: Sequence[File]) -> DataFrame:
    """path, offset (of the split), line (ascending within a split) and bytes."""
    paths = [file.path for file in files]
    text = file_reader(spark).text(paths, lineSep="\n", recursiveFileLookup=True)
    line = F.concat(F.col("value").cast("binary"), F.lit(b"\n")).alias("bytes")
    return text.select(*_place(), F.monotonically_increasing_id().alias("line"), line)


def _place() -> list[Column]:
    return [
        F.col("_metadata.file_path").alias("path"),
        F.col("_metadata.file_block_start").alias("offset"),
    ]


def _first_lines(lines: DataFrame) -> bytes:
    size = F.least(F.length("bytes"), F.lit(_SAMPLE_LINE_BYTES))
    top = (
        lines.where(F.col("offset") == 0)
        .limit(_SAMPLE_LINES)
        .withColumn("so_far", F.sum(size).over(Window.partitionBy("offset").orderBy("line")))
        .where(F.col("so_far") <= 2 * _SAMPLE_LINE_BYTES)
        .select(F.substring("bytes", 1, _SAMPLE_LINE_BYTES))
    )
    return b"".join(bytes(row[0]) for row in top.collect())


def _parsed(chunks: DataFrame, extraction: Extraction) -> DataFrame:
    def rows_in(batches: Iterable[pd.DataFrame]) -> Iterator[list[Any]]:
        pieces = (piece for batch in batches for piece in batch.itertuples(index=False, name=None))
        for (path, offset), of_split in groupby(pieces, key=lambda piece: piece[:2]):
            content = (bytes(piece[2]) for piece in of_split)
            yield from extraction.rows(content, display_name(unquote(path)), offset)

    def parse(batches: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        rows = rows_in(batches)
        while batch := list(islice(rows, _BATCH_ROWS)):
            yield pd.DataFrame(batch, columns=list(extraction.schema), dtype=object)

    ddl = ", ".join(f"`{name}` {kind}" for name, kind in extraction.schema.items())
    return chunks.select("path", "offset", "bytes").mapInPandas(parse, ddl)
