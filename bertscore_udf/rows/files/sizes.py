"""The size of a file once it is unpacked, so that a small archive cannot fill the memory."""

import io
import zipfile
from contextlib import suppress
from functools import partial
from pathlib import Path

from bertscore_udf.errors import InputError
from bertscore_udf.rows.files.detection import PARQUET, ZIP
from bertscore_udf.rows.files.streams import CHUNK_BYTES, unpacked


def unpacked_size(path: Path, limit: int) -> int:
    """In bytes. Counting stops once it is past `limit`, so a larger result is a lower bound.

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
