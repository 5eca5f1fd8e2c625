"""The Delta tables under one output: reading them, and replacing one run's rows at a time."""

import json
import logging
import random
import re
import secrets
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from bertscore_udf import locations
from bertscore_udf.errors import Conflict, InputError, cause_of
from bertscore_udf.spark.caching import cached
from bertscore_udf.spark.deployment import require_lasting
from bertscore_udf.spark.file_systems import spark_path, translate_errors
from bertscore_udf.store.expressions import (
    Key,
    column_definitions,
    matching_keys,
    typed_columns,
    with_current_columns,
)
from bertscore_udf.store.locks import Locks
from bertscore_udf.store.schemas import RUNS, SCORES, SLICES, Table

log = logging.getLogger(__name__)

_NO_TABLE = re.compile(
    r"PATH_NOT_FOUND|PATH_DOES_NOT_EXIST|(TABLE|VIEW|SCHEMA)_NOT_FOUND|MISSING_DELTA_TABLE"
    r"|DELTA_SCHEMA_NOT_SET|MISSING_TRANSACTION_LOG"
)
_CONFLICT = re.compile(
    r"Concurrent\w+Exception|(Protocol|Metadata)Changed|DELTA_CONCURRENT|ALREADY_EXISTS|DELTA_\w+_CHANGED"
)
_FOLDER_IS_TAKEN = re.compile(r"NON_EMPTY_LOCATION|LOCATION_ALREADY_EXISTS")
_SECONDS_TO_REGISTER = 10
_TELLING_COLUMNS = {"run_id", "state", "format_version"}
_ATTEMPTS = 12
_CHANGED = "The rows are not as they were read"
UNREVISED = 1  # the revision of a row from before format 3
MOST_SMALL_FILES = 16
_ROOM_TO_COMMIT = 16 * 2**20  # bytes
_PROPERTIES = {
    "delta.randomizeFilePrefixes": "true",  # keeps run ids out of file paths
    "delta.dataSkippingNumIndexedCols": "2",  # or the log would hold the start of some texts
    "delta.enableDeletionVectors": "false",  # they shut out older readers
}


class Tables:
    def __init__(self, spark: SparkSession, output: str) -> None:
        self.spark = spark
        self.is_schema = locations.output_is_schema(output)
        if not self.is_schema:
            require_lasting(spark, output, "The output")
        self.home = output if self.is_schema else spark_path(spark, output).rstrip("/")
        self.locks = Locks(None if self.is_schema else locations.on_this_machine(self.home))
        self._remembered: dict[str, tuple[object, list[str]]] = {}
        self._file_counts: dict[str, int] = {}  # of small tables, when they were last read whole

    def rows_as_json(self, table: Table, needed: Column | None = None) -> list[str]:
        """The rows of a small table: those that are `needed`, and perhaps all others.

        On a local disk it is read whole, and again only after a commit.
        """
        as_json = F.to_json(F.struct("*"))
        if (version := self._last_commit(table)) is None:
            if (frame := self.find(table)) is None:
                self._file_counts[table.name] = 0
                return []
            frame = frame if needed is None else with_current_columns(frame, table).where(needed)
            return [row[0] for row in frame.select(as_json).collect()]
        if self._remembered.get(table.name, [None])[0] != version:
            frame = self.find(table)
            rows = [] if frame is None else frame.select(as_json, "_metadata.file_name").collect()
            self._remembered[table.name] = version, [row for row, _ in rows]
            self._file_counts[table.name] = len({file for _, file in rows})
        return self._remembered[table.name][1]

    def _last_commit(self, table: Table) -> object:
        folder = None if self.is_schema else locations.on_this_machine(self.home)
        commits = (folder / table.name / "_delta_log").glob("[0-9]*.json") if folder else ()
        latest = max(commits, default=None)
        return latest and (latest.name, latest.stat().st_mtime_ns)

    def find(self, table: Table) -> DataFrame | None:
        try:
            with translate_errors(f"The output {self.home} cannot be read"):
                if self.is_schema:
                    frame = self.spark.table(self._name(table.name))
                else:
                    frame = self.spark.read.format("delta").load(f"{self.home}/{table.name}")
                columns = frame.columns
        except AnalysisException as error:
            if _NO_TABLE.search(str(error)):
                return None
            raise self._unusable(error) from None
        telling = _TELLING_COLUMNS if table is RUNS else {"run_id"} & {*table.columns}
        if not {*table.partitions, *telling} <= {*columns}:
            raise InputError(
                f"{self.home} has a table {table.name} that is not ours. Choose another --output."
            )
        return frame

    def read(self, table: Table, **keys: Any) -> DataFrame:
        if (frame := self.find(table)) is None:
            return self.frame(table, [])
        frame = with_current_columns(frame, table)
        for name, value in keys.items():
            frame = frame.where(F.col(name) == F.lit(value))
        return frame

    def add_columns(self, table: Table, names: Sequence[str]) -> None:
        """One commit, which touches no row."""
        if self.is_schema:
            columns = column_definitions(table, names)
            self.spark.sql(f"ALTER TABLE {self._name(table.name)} ADD COLUMNS ({columns})")
        else:  # not SQL, in which a path would need quoting
            empty = self.frame(table, []).select(*typed_columns(table, {}))
            writer = empty.write.format("delta").mode("append").option("mergeSchema", "true")
            writer.save(f"{self.home}/{table.name}")

    def frame(self, table: Table, rows: Sequence[Mapping[str, Any]]) -> DataFrame:
        """A few rows as a frame, without the Python worker that createDataFrame would start."""
        parsed = F.from_json(F.lit(json.dumps(rows)), f"array<struct<{table.ddl}>>")
        return self.spark.range(0, 1, 1, 1).select(F.inline(parsed))

    def replace_rows(
        self, table: Table, rows: Sequence[Mapping[str, Any]], read: int, **scope: str
    ) -> int:
        """Replaces those runs' rows in a small table, and returns their new revision.

        `read` is the sum of the scope's revisions as the caller read them. If that has changed,
        another writer came first, and nothing is written.
        """
        revision = secrets.randbits(40) + 2
        frame = self.frame(table, [{**row, "revision": revision} for row in rows])
        frame = frame.select(*typed_columns(table, {}))
        runs = " OR ".join(matching_keys({"run_id": row["run_id"]}) for row in rows)
        replaced = f"{matching_keys(scope)} AND ({runs})"
        conflict = Conflict(
            f'Another process changed "{", ".join(scope.values())}" in {self.home} first, so '
            "this one stops. See what it did, and run the command again if need be."
        )

        def write() -> None:
            locks = self.locks
            if locks.is_effective() or (locks.are_held_locally and self.find(table) is None):
                stored = map(json.loads, before := self.rows_as_json(table))
                own = (row for row in stored if scope.items() <= row.items())
                if sum(row.get("revision", UNREVISED) for row in own) != read:
                    raise conflict
                self._write(table, frame, replaced if read else None)
                if not read and table.name in self._remembered:  # spares reading them back
                    added = (json.dumps({**row, "revision": revision}) for row in rows)
                    self._remembered[table.name] = self._last_commit(table), [*before, *added]
                return
            # With no lock the check is part of the write's own transaction, which Delta guards.
            if self.find(table) is None:
                self._write(table, frame.limit(0), None)
            revisions = F.sum(F.coalesce("revision", F.lit(UNREVISED)))
            found = self.read(table, **scope).agg(F.coalesce(revisions, F.lit(0)).alias("found"))
            is_same = F.when(F.col("found") == read, True).otherwise(F.raise_error(_CHANGED))
            try:
                self._write(table, frame.crossJoin(found).where(is_same).drop("found"), replaced)
            except Exception as error:
                raise conflict if _CHANGED in str(error) else error from None

        self.commit(table, write)
        return revision

    def replace(
        self,
        table: Table,
        frame: DataFrame,
        slow: bool = False,
        is_new: bool = False,
        **keys: Key,
    ) -> None:
        """One commit that makes `frame` the rows with those keys. Safe to repeat.

        A slow frame is computed before the commit lock is taken. Where the keys are known to be
        new, nothing is looked for to replace.
        """
        with ExitStack() as stack:
            typed = frame.select(*typed_columns(table, keys))
            if slow and self.locks.are_held_locally:
                typed = stack.enter_context(cached(typed))
                typed.count()
            self.commit(
                table, lambda: self._write(table, typed, None if is_new else matching_keys(keys))
            )

    def commit(self, table: Table, write: Callable[[], None]) -> None:
        """Under the table's lock, and again if another writer came first."""
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                with self.locks.commit(table.name):
                    return write()
            except Exception as error:  # its class depends on what has been imported
                if attempt == _ATTEMPTS or not _CONFLICT.search(f"{type(error)} {error}"):
                    raise
            log.info("Another writer changed %s first; trying again", table.name)
            time.sleep(random.uniform(0, attempt))

    def delete(self, table: Table, run_id: str, but_generation: str | None = None) -> None:
        """A run's rows, or those of its other generations."""
        condition = matching_keys({"run_id": run_id})
        if but_generation:
            condition += f" AND NOT (generation <=> {but_generation!r})"
        if self.find(table) is None or self._is_empty(self.read(table).where(condition)):
            return
        nothing = self.frame(table, []).select(*typed_columns(table, {}))
        with self.erasing(table):
            self.commit(table, lambda: self._write(table, nothing, condition))

    @contextmanager
    def erasing(self, table: Table) -> Iterator[None]:
        """On a local disk, removes the files that the block replaces. Elsewhere VACUUM does."""
        # Without partitions, a file holds other runs' rows too, which someone may be reading.
        is_own = self.locks.are_held_locally and table.partitions
        before = self._file_names(table) if is_own else set()
        yield
        if before:
            self._remove_files(table, (before - self._file_names(table)).__contains__)

    def erase_unused_files(self, table: Table) -> None:
        """Also those of writes that never committed. The lock keeps other writers' files out."""
        if self.locks.is_effective() and self.find(table) is not None:
            with self.locks.commit(table.name):
                in_use = self._file_names(table)
                self._remove_files(table, lambda name: name not in in_use)

    def free_space(self, table: Table, run_id: str) -> None:
        """A full disk takes no commit, so rows that are to go lose their files first."""
        folder = locations.on_this_machine(self.home)
        if (
            folder
            and self.locks.is_effective()
            and shutil.disk_usage(folder).free < _ROOM_TO_COMMIT
        ):
            with suppress(Exception):  # an earlier try may have removed them
                paths = self.read(table, run_id=run_id).select("_metadata.file_name").distinct()
                self._remove_files(table, {row[0] for row in paths.collect()}.__contains__)

    def _is_empty(self, frame: DataFrame) -> bool:
        with suppress(Exception):  # free_space may have removed its files
            return frame.isEmpty()
        return False

    def _file_names(self, table: Table) -> set[str]:
        frame = self.find(table)
        return (
            {path.rpartition("/")[2] for path in frame.inputFiles()} if frame is not None else set()
        )

    def _remove_files(self, table: Table, is_chosen: Callable[[str], bool]) -> None:
        folder = locations.on_this_machine(f"{self.home}/{table.name}")
        for file in folder.rglob("part-*.parquet") if folder else ():
            if is_chosen(file.name):
                file.unlink(missing_ok=True)
                file.with_name(f".{file.name}.crc").unlink(missing_ok=True)

    def prepare(self) -> None:
        if not self.is_schema:
            return self.locks.prepare()
        schema = locations.quoted_name(self.home)
        try:
            if not self.spark.catalog.databaseExists(schema):
                self.spark.sql(f"CREATE SCHEMA IF NOT EXISTS {schema}")
        except Exception as error:  # for an unknown catalog Spark 3.5 raises an internal error
            raise self._unusable(error) from None

    def create_views(self) -> None:
        """For SQL users: each complete run's own generation, with the series and the date."""
        for table in (SCORES, SLICES) if self.is_schema else ():
            view = self._name(f"complete_{table.name}")
            query = (
                f"SELECT r.series, r.date, t.* FROM {self._name(table.name)} t "
                f"JOIN {self._name(RUNS.name)} r ON t.run_id = r.run_id WHERE r.state = 'complete' "
                "AND (t.generation = r.generation "
                "OR (t.generation IS NULL AND r.format_version = 1))"
            )
            self.spark.sql(f"CREATE VIEW IF NOT EXISTS {view} AS {query}")
            if not set(table.columns) <= set(self.spark.table(view).columns):
                self.spark.sql(f"ALTER VIEW {view} AS {query}")  # unlike REPLACE, keeps its grants

    def _write(self, table: Table, frame: DataFrame, predicate: str | None) -> None:
        if not self.is_schema:
            writer = frame.write.format("delta").options(**_PROPERTIES)
            writer = writer.partitionBy(*table.partitions) if table.partitions else writer
            writer = writer.option("replaceWhere", predicate) if predicate else writer
            return writer.save(
                f"{self.home}/{table.name}", mode="overwrite" if predicate else "append"
            )
        # Not saveAsTable: in overwrite mode that replaces the table's entry in the catalog too.
        if self.find(table) is None:
            self._create_in_catalog(table)
        target = frame.writeTo(self._name(table.name))
        return target.overwrite(F.expr(predicate)) if predicate else target.append()

    def _create_in_catalog(self, table: Table) -> None:
        columns = column_definitions(table, list(table.columns))
        layout = f"PARTITIONED BY ({', '.join(table.partitions)})" if table.partitions else ""
        properties = ", ".join(f"'{key}' = '{value}'" for key, value in _PROPERTIES.items())
        try:
            self.spark.sql(
                f"CREATE TABLE IF NOT EXISTS {self._name(table.name)} ({columns}) USING DELTA "
                f"{layout} TBLPROPERTIES ({properties})"
            )
        except AnalysisException as error:
            if not _FOLDER_IS_TAKEN.search(str(error)):
                raise
            time.sleep(_SECONDS_TO_REGISTER)  # another writer may be creating it just now
            if self.find(table) is None:
                raise InputError(
                    f"The catalog does not know {self.home}.{table.name}, but its folder holds "
                    "files, so an earlier job used another metastore or none. Use that "
                    "metastore, or pass the folder above the table as --output. Spark says: "
                    + cause_of(error)
                ) from None

    def has_many_files(self, table: Table) -> bool:
        """By the last whole read, if there was one: asking Delta starts Spark jobs."""
        count = self._file_counts.get(table.name)
        return (len(self._file_names(table)) if count is None else count) > MOST_SMALL_FILES

    def compact(self, table: Table) -> None:
        """Merges a table's many small files into one. No row changes."""
        if len(self._file_names(table)) <= 1:
            return

        def merge() -> None:
            if self.is_schema:
                self.spark.sql(f"OPTIMIZE {self._name(table.name)}").collect()
                return
            # OPTIMIZE would keep format 1's partition for each run. Delta reads and replaces
            # the rows in one transaction, so another writer's commit is a conflict, not a loss.
            path = f"{self.home}/{table.name}"
            writer = self.spark.read.format("delta").load(path).coalesce(1).write.format("delta")
            writer.options(**_PROPERTIES, overwriteSchema="true").save(path, mode="overwrite")

        self.commit(table, merge)

    def _name(self, table: str) -> str:
        return f"{locations.quoted_name(self.home)}.{table}"

    def _unusable(self, error: Exception) -> InputError:
        hint = f" For a folder, write ./{self.home}." if self.is_schema else ""
        return InputError(f"The output {self.home} cannot be used: {cause_of(error)}{hint}")
