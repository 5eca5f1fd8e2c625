"""Removes Parquet files from a local disk at once. Elsewhere, only VACUUM removes them."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from bertscore_udf.store.schemas import Table
from bertscore_udf.store.tables import Tables

_BYTES_TO_COMMIT = 16 * 2**20


def file_names(tables: Tables, table: Table) -> set[str]:
    opened = tables.open(table)
    return opened.file_names() if opened else set()


@contextmanager
def erasing(tables: Tables, table: Table) -> Iterator[None]:
    """Removes the files that the block replaces."""
    # Without partitions, a file holds other runs' rows too, which someone may be reading.
    may_erase = tables.locks.are_held_locally and table.partitions
    before = file_names(tables, table) if may_erase else set()
    yield
    if before:
        replaced = before - file_names(tables, table)
        _remove_files(tables, table, lambda name: name in replaced)


def erase_unused_files(tables: Tables, table: Table) -> None:
    """Also those of writes that never committed. The lock keeps other writers' files out."""
    if tables.locks.is_effective() and tables.open(table) is not None:
        with tables.locks.commit(table.name):
            in_use = file_names(tables, table)
            _remove_files(tables, table, lambda name: name not in in_use)


def free_space(tables: Tables, table: Table, run_id: str) -> None:
    """A full disk takes no commit, so rows that are to be deleted lose their files first."""
    if not (tables.folder and tables.locks.is_effective()):
        return
    opened = tables.open_in_spark(table)
    if opened and shutil.disk_usage(tables.folder).free < _BYTES_TO_COMMIT:
        with suppress(Exception):  # an earlier try may have removed them
            rows = opened.frame.where(opened.frame["run_id"] == run_id)
            names = {row[0] for row in rows.select("_metadata.file_name").distinct().collect()}
            _remove_files(tables, table, lambda name: name in names)


def _remove_files(tables: Tables, table: Table, is_chosen: Callable[[str], bool]) -> None:
    for file in (tables.folder / table.name).rglob("part-*.parquet") if tables.folder else ():
        if is_chosen(file.name):
            file.unlink(missing_ok=True)
            file.with_name(f".{file.name}.crc").unlink(missing_ok=True)
