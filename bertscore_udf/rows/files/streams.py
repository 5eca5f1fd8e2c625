"""A file arrives as chunks of bytes. These functions decompress, join and measure them."""

import io
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from xopen import xopen

from bertscore_udf.errors import InputError

CHUNK_BYTES = 16 * 2**20
PARQUET, ZIP = b"PAR1", b"PK\x03\x04"  # how such files start


def unpacked(chunks: Iterable[bytes], name: str) -> Iterator[bytes]:
    """The content in chunks of CHUNK_BYTES, decompressed if it is compressed."""
    source = as_file(chunks)  # It has no name, so xopen goes by its content.
    with xopen(source, "rb", threads=0) as file:
        try:
            while chunk := file.read(CHUNK_BYTES):
                yield chunk
        except Exception as error:  # each of xopen's decompressors has its own error class
            if file is source:
                raise
            raise InputError(f"{name} is cut short or damaged: {error}. Copy it again.") from None


def as_file(chunks: Iterable[bytes]) -> BinaryIO:
    return io.BufferedReader(_ChunkStream(chunks))


class _ChunkStream(io.RawIOBase):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._unread = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._unread:
            self._unread = memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._unread))
        buffer[:size] = self._unread[:size]
        self._unread = self._unread[size:]
        return size


def unpacked_size(path: Path, limit: int) -> int:
    """In bytes, so that a small archive cannot fill the memory. Counting stops past `limit`.

    A damaged file gets the size that could be counted. The reader names its fault later.
    """
    size_on_disk = path.stat().st_size
    if size_on_disk > limit:
        return size_on_disk
    size = 0
    container = io.BytesIO()  # A zip or Parquet file is kept, as its index is at its end.
    with suppress(InputError, OSError), path.open("rb") as file:
        for chunk in unpacked(iter(partial(file.read, CHUNK_BYTES), b""), path.name):
            if container.tell() or (size == 0 and chunk.startswith((ZIP, PARQUET))):
                container.write(chunk)
            size += len(chunk)
            if size > limit:
                return size
    return max(size_on_disk, size, _stated_size(container))


def _stated_size(container: io.BytesIO) -> int:
    """From the index of a zip or Parquet file. 0 if there is none that can be read."""
    container.seek(0)
    signature = container.read(4)
    with suppress(Exception):  # pyarrow may be missing, and a damaged index fails in many ways
        if signature == ZIP:
            return sum(member.file_size for member in zipfile.ZipFile(container).infolist())
        if signature == PARQUET:
            import pyarrow.parquet

            metadata = pyarrow.parquet.read_metadata(container)
            row_groups = map(metadata.row_group, range(metadata.num_row_groups))
            return sum(group.total_byte_size for group in row_groups)
    return 0
