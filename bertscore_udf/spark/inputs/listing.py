"""Every file under a path or a glob. Spark's own listing hides some, and has no `**`."""

import fnmatch
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrameReader, SparkSession

from bertscore_udf import locations
from bertscore_udf.errors import InputError
from bertscore_udf.spark.deployment import has_jvm
from bertscore_udf.spark.file_systems import RemoteFiles, translate_errors

DELTA_LOG = "_delta_log"
PARQUET_FILE = re.compile(r"\.(parquet|parq|pq)$", re.I)
_WILDCARD = re.compile(r"[*?\[{]")


class File(NamedTuple):
    path: str
    size: int | None  # None for a folder

    @property
    def name(self) -> str:
        return self.path.rstrip("/").rpartition("/")[2]

    @property
    def is_hidden(self) -> bool:
        return self.name.startswith(".") or (self.name.startswith("_") and "=" not in self.name)


class FileSystem(NamedTuple):
    exists: Callable[[str], bool]
    children: Callable[[str], list[File]]  # of a file: itself


def file_system(spark: SparkSession, path: str) -> FileSystem | None:
    """None for a remote path through Spark Connect, which has no way to list a folder."""
    local = locations.on_this_machine(path)
    if local and (local.exists() or os.path.exists(_fixed_part(str(local)))):
        return FileSystem(lambda path: os.path.exists(_local(path)), _local_children)
    if not has_jvm(spark):
        return None
    with translate_errors(f"The input {path} cannot be read"):
        remote = RemoteFiles(spark, _fixed_part(path))
        remote.exists(_fixed_part(path))
    return FileSystem(
        remote.exists, lambda folder: [File(*entry) for entry in remote.children(folder)]
    )


def list_files(spark: SparkSession, system: FileSystem | None, path: str) -> list[File]:
    """Files, and the hidden folders that were not entered."""
    if system is None:
        return _listed_by_spark(spark, path)
    if system.exists(path):
        return sorted(_everything(system, path))
    if not system.exists(root := _fixed_part(path)):
        return []
    patterns = _without_braces(path[len(root) :].strip("/"))
    return sorted(
        {file for pattern in patterns for file in _matching(system, root, pattern.split("/"))}
    )


def read_on_the_driver(spark: SparkSession, file: File) -> bytes:
    if (local := locations.on_this_machine(file.path)) and local.exists():
        return local.read_bytes()
    with translate_errors(f"The input {file.path} cannot be read"):
        return RemoteFiles(spark, file.path).read(file.path)


def file_reader(spark: SparkSession) -> DataFrameReader:
    # Hadoop's usual local file system looks for a checksum file, and fails on a colon in the name.
    raw = {
        "fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
        "fs.file.impl.disable.cache": "true",
    }
    return spark.read.options(**raw, __globPaths__="false")  # the paths are listed already


def delta_table_above(system: FileSystem, path: str) -> str | None:
    folder = (path if system.exists(path) else _fixed_part(path) + "/*").rstrip("/")
    while re.search(r"[^/]/", folder.rpartition("://")[2]):
        folder = folder.rpartition("/")[0]
        try:
            if system.exists(f"{folder}/{DELTA_LOG}"):
                return folder
        except Exception:  # a store may refuse to show what lies above the input
            return None
    return None


def _everything(system: FileSystem, folder: str) -> Iterator[File]:
    for child in system.children(folder):
        if child.size is None and not child.is_hidden:
            yield from _everything(system, child.path)
        else:
            yield child


def _matching(system: FileSystem, folder: str, steps: Sequence[str]) -> Iterator[File]:
    step, *rest = steps
    if step == "**" and rest:
        yield from _matching(system, folder, rest)
    for child in system.children(folder):
        if child.name == DELTA_LOG:
            yield child
        elif step == "**" and rest:
            if child.size is None:
                yield from [child] if child.is_hidden else _matching(system, child.path, steps)
        elif fnmatch.fnmatchcase(child.name, step.replace("[^", "[!")):
            if child.size is None and not child.is_hidden:
                yield from _matching(system, child.path, rest or ["*"])
            elif child.size is None or not rest:
                yield child


def _fixed_part(path: str) -> str:
    wildcard = _WILDCARD.search(path)
    return (path[: wildcard.start()].rpartition("/")[0] or "/") if wildcard else path


def _without_braces(pattern: str) -> list[str]:
    if (group := re.search(r"\{([^{}]*)\}", pattern)) is None:
        return [pattern]
    before, after = pattern[: group.start()], pattern[group.end() :]
    options = group[1].split(",")
    return [plain for option in options for plain in _without_braces(before + option + after)]


def _local(path: str) -> str:
    return str(locations.on_this_machine(path))


def _local_children(path: str) -> list[File]:
    def as_file(name: str) -> File:
        return File(name, None if os.path.isdir(_local(name)) else os.path.getsize(_local(name)))

    if not os.path.isdir(_local(path)):
        return [as_file(path)]
    return [as_file(f"{path.rstrip('/')}/{name}") for name in os.listdir(_local(path))]


def _listed_by_spark(spark: SparkSession, path: str) -> list[File]:
    try:
        listed = spark.read.format("binaryFile").option("recursiveFileLookup", "true").load(path)
        files = sorted(File(*row) for row in listed.select("path", "length").collect())
    except AnalysisException:
        return []
    # Spark lists no name that starts with _, but it does say whether a glob matches one.
    folder, _, last = path.rstrip("/").rpartition("/")
    if files and (last.startswith("*") or not fnmatch.fnmatch(files[0].name, last)):
        _refuse_hidden_files(spark, folder if last.startswith("*.") else path, files)
    return files


def _refuse_hidden_files(spark: SparkSession, folder: str, files: Sequence[File]) -> None:
    below = (file.path.partition(_fixed_part(folder).rpartition(":")[2])[2] for file in files)
    ending = files[0].name.partition(".")[2].rpartition(".")[2]
    for depth in range(max(path.count("/") for path in below) + 1) if ending else ():
        with suppress(AnalysisException):
            pattern = f"{folder.rstrip('/')}{'/[^_.]*' * depth}/_*.{ending}"
            spark.read.format("binaryFile").load(pattern).schema  # noqa: B018
            raise InputError(
                f"A file matches {pattern}, and Spark Connect cannot read a name that starts with "
                "_. Rename it, or pass a glob such as part*, which leaves it out."
            )
