"""File locks for an output on a local disk, where two JVMs can both win one Delta commit."""

import hashlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from bertscore_udf.errors import InputError, RunError
from bertscore_udf.locations import is_mounted_store


class RunIsBusy(RunError):
    pass


class Locks:
    def __init__(self, output: Path | None) -> None:
        self._output = output
        self._folder: Path | None = None

    @property
    def are_held_locally(self) -> bool:
        return self._folder is not None

    def is_effective(self) -> bool:
        """Not so if Spark has put the tables at the same path of another file system."""
        return self._folder is not None and (self._folder.parent / "runs").is_dir()

    def prepare(self) -> None:
        """Before the first write. Reading takes no lock, and creates nothing."""
        if self._output is None or is_mounted_store(self._output):
            return
        if self._output.is_file():
            raise InputError(f"The output {self._output} is a file. Pass --output a folder.")
        try:
            (folder := self._output / "_locks").mkdir(parents=True, exist_ok=True)
            with FileLock(folder / "probe"):
                self._folder = folder
        except (OSError, NotImplementedError):
            pass  # the path is the cluster's and not ours, or the mount has no locks

    def commit(self, table: str) -> AbstractContextManager[Any]:
        return FileLock(self._folder / table) if self._folder else nullcontext()

    @contextmanager
    def run(self, run_id: str) -> Iterator[None]:
        """Held while a process works on a run. The system lets go of it if that process dies."""
        if self._folder is None:
            yield
            return
        lock = FileLock(self._folder / f"run-{hashlib.sha256(run_id.encode()).hexdigest()[:24]}")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise RunIsBusy(
                f'Another process is writing the run "{run_id}" now. Wait for it, or pass '
                "another --run-id."
            ) from None
        try:
            yield
        finally:
            lock.release()
