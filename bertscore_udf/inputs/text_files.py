"""CSV, JSON and xlsx on any file system. Spark reads the bytes; the executors parse them.

Spark's own parsers turn a bad row into nulls, read a key in another case as null, and know
neither title rows nor Windows-1252. So each file's bytes go, in order, to `formats`.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from itertools import groupby, islice
from typing import Any
from urllib.parse import unquote

import pandas as pd
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, SparkSession, Window
from pyspark.sql import functions as F

from bertscore_udf.errors import InputError, cause_of
from bertscore_udf.inputs.filters import filter_columns, typed_for_filter
from bertscore_udf.inputs.formats import detection
from bertscore_udf.inputs.formats.extraction import Extraction, display_name, folder_values
from bertscore_udf.inputs.formats.records import ABSENT, Record, Request, column_names, lookup
from bertscore_udf.inputs.names import PROBLEM
from bertscore_udf.locations import literal_path

_SAMPLE_LINES = 1_000
_SAMPLE_LINE_BYTES = 8 * detection.SAMPLE_BYTES
_BATCH_ROWS = 2_000
_JSON_LINES = re.compile(r"\.(jsonl|ndjson)(\.gz|\.bz2)?$", re.I)
_WORKBOOK = re.compile(r"\.xls[xm]$", re.I)


class TextFiles:
    def __init__(self, spark: SparkSession, files: list[str], request: Request) -> None:
        self._spark, self._files, self._request = spark, files, request
        self._name = display_name(files[0])
        self.sample, self._is_whole = self._read_sample()

    def read(self, where: str | None, raw_column: str | None) -> tuple[DataFrame, list[str]]:
        """The wanted columns that exist, and the names of all columns."""
        records = self._sample_records()
        filtered = filter_columns(where, records)
        request = self._existing(records)
        frame = self._parse(Extraction(request, filtered, raw_column))
        if where:
            frame = _filter(frame, where, typed_for_filter(filtered, records), len(request.names))
        names = [F.col(f"_{at}").alias(name) for at, name in enumerate(request.names)]
        return frame.select(*names, PROBLEM), column_names(records)

    def _read_sample(self) -> tuple[bytes, bool]:
        """The first file's start, and whether that is all of it."""
        lines = self._lines(self._files[:1])
        if _WORKBOOK.search(self._files[0]):
            return bytes(lines.collect()[0]["bytes"]), True
        size = F.least(F.length("bytes"), F.lit(_SAMPLE_LINE_BYTES))
        top = (
            lines.where(F.col("offset") == 0)
            .limit(_SAMPLE_LINES)
            .withColumn("so_far", F.sum(size).over(Window.partitionBy("offset").orderBy("line")))
            .where(F.col("so_far") <= 2 * _SAMPLE_LINE_BYTES)
            .select(F.substring("bytes", 1, _SAMPLE_LINE_BYTES))
        )
        found = [bytes(row[0]) + b"\n" for row in top.collect()]
        is_whole = len(found) < _SAMPLE_LINES and sum(map(len, found)) < _SAMPLE_LINE_BYTES
        uncut = [line for line in found if len(line) <= _SAMPLE_LINE_BYTES]
        return b"".join(uncut or found), is_whole

    def _sample_records(self) -> list[Record]:
        records = [Record("header", dict(folder_values(self._files[0])))]
        found = detection.read_records([self.sample], self._name, self._request)
        # The sample may end in the middle of a JSON document. A true fault shows in the full read.
        try:
            records.extend(islice(found, _SAMPLE_LINES))
        except InputError:
            if self._is_whole or (
                len(records) == 1 and not self.sample.lstrip().startswith((b"{", b"["))
            ):
                raise
        return records

    def _existing(self, records: list[Record]) -> Request:
        """The request without the columns that the input lacks."""
        values = {
            name: [value for r in records if (value := lookup(r.values, name)) is not ABSENT]
            for name in self._request.names
        }
        for name, found in values.items():
            _require_text(name, found, name in self._request.lists, self._name)
        lists = [name for name in self._request.lists if values[name]][:1] or self._request.lists
        single = [name for name in dict.fromkeys(self._request.single) if name not in lists]
        unseen = [name for name in (*single, *lists) if not values[name]]
        whole = len(self._files) == 1 and self._is_whole
        has_header = sum(record.place == "header" for record in records) > 1
        if unseen and not (has_header or (whole and len(records) < _SAMPLE_LINES)):
            unseen = self._never_filled(unseen)  # a JSON key may first appear late in the input
        return replace(
            self._request,
            single=[name for name in single if name not in unseen],
            lists=[name for name in lists if name not in unseen],
        )

    def _never_filled(self, names: list[str]) -> list[str]:
        frame = self._parse(Extraction(replace(self._request, single=[], lists=[]), names, None))
        counts = frame.agg(*(F.count(f"_{at}") for at in range(len(names)))).collect()[0]
        return [name for name, count in zip(names, counts, strict=True) if not count]

    def _parse(self, extraction: Extraction) -> DataFrame:
        request = extraction.request
        kinds = ["string"] * len(request.single) + ["array<string>"] * len(request.lists)
        kinds += ["string"] * len(extraction.filtered)
        schema = {f"_{at}": kind for at, kind in enumerate(kinds)} | {PROBLEM: "string"}
        lines = self._lines(self._files)
        with suppress(InputError):
            if all(map(_JSON_LINES.search, self._files)) and detection.is_splittable(
                self.sample, self._name, request
            ):
                return _map_files(lines, extraction, schema)
        in_order = lines.repartition("path").sortWithinPartitions("path", "offset", "line")
        return _map_files(in_order.withColumn("offset", F.lit(0)), extraction, schema)

    def _lines(self, files: list[str]) -> DataFrame:
        """path, offset (of the split), line (ascending in a split), bytes (a workbook's whole)."""
        books = [literal_path(file) for file in files if _WORKBOOK.search(file)]
        texts = [literal_path(file) for file in files if not _WORKBOOK.search(file)]
        frames = []
        if texts:
            text = self._spark.read.text(texts, lineSep="\n", recursiveFileLookup=True)
            frames.append(text.select(*_place(), F.col("value").cast("binary").alias("bytes")))
        if books:
            book = self._spark.read.format("binaryFile").option("recursiveFileLookup", "true")
            frames.append(book.load(books).select(*_place(), F.col("content").alias("bytes")))
        numbered = (frame.withColumn("line", F.monotonically_increasing_id()) for frame in frames)
        return reduce(lambda a, b: a.unionByName(b), numbered)


def _place() -> list[Column]:
    return [
        F.col("_metadata.file_path").alias("path"),
        F.col("_metadata.file_block_start").alias("offset"),
    ]


def _map_files(lines: DataFrame, extraction: Extraction, schema: dict[str, str]) -> DataFrame:
    names = list(schema)

    def parse(batches: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        lines = (line for batch in batches for line in zip(*(batch[c] for c in batch), strict=True))
        rows = (
            row
            for (path, offset), own in groupby(lines, key=lambda line: line[:2])
            for row in extraction.rows(
                (bytes(line[2]) + b"\n" for line in own), unquote(path), offset
            )
        )
        while batch := list(islice(rows, _BATCH_ROWS)):
            yield pd.DataFrame(batch, columns=names, dtype=object)

    ddl = ", ".join(f"{name} {kind}" for name, kind in schema.items())
    return lines.select("path", "offset", "bytes").mapInPandas(parse, ddl)


def _filter(frame: DataFrame, where: str, typed: dict[str, Any], first: int) -> DataFrame:
    """A malformed line cannot be tested, so it stays."""
    columns = [
        convert(F.col(f"_{at}")).alias(name)
        for at, (name, convert) in enumerate(typed.items(), start=first)
    ]
    try:
        chosen = frame.select("*", *columns).where(F.col(PROBLEM).isNotNull() | F.expr(where))
        return chosen.select(*frame.columns)
    except AnalysisException as error:
        raise InputError(f"--where is not a condition on the input: {cause_of(error)}") from None


def _require_text(name: str, found: list[Any], may_be_list: bool, source: str) -> None:
    if may_be_list:
        found = [
            item for value in found for item in (value if isinstance(value, list) else [value])
        ]
    found = [value for value in found if value is not None]
    if found and all(isinstance(value, (dict, list)) for value in found):
        inside = found[0] if isinstance(found[0], dict) else {"0": None}
        kind = "objects" if inside is found[0] else "lists"
        raise InputError(
            f'Column "{name}" of {source} holds {kind}, not text. Name what is inside, such as '
            f"{name}.{next(iter(inside), 'FIELD')}."
        )
