"""A file arrives as chunks of bytes. These functions decompress them and join them up."""

import io
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

from xopen import xopen

from bertscore_udf.errors import InputError

CHUNK_BYTES = 16 * 2**20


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
