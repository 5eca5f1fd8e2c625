"""Plain text files with a text on each line, for `bertscore score`."""

from pathlib import Path

from bertscore_udf.errors import InputError, warn
from bertscore_udf.rows.files.charset import encoding_of
from bertscore_udf.rows.paths import decoded, is_nested

_TABLES = {".json", ".jsonl", ".ndjson", ".xlsx", ".parquet"}


def read_lines(path: str, given_encoding: str | None) -> list[str]:
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    encoding = encoding_of(content, path, given_encoding)
    try:
        text = content.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not valid {encoding}: {error.reason}. Repair it, or pass --encoding."
        ) from None
    if not text:
        raise InputError(f"{path} is empty. It needs a text on each line.")
    if Path(path).suffix.lower() in _TABLES or is_nested(decoded(text)):
        raise InputError(
            f"{path} is JSON or a table, and `score` takes plain text, a line a text. "
            "Use `bertscore run --input`."
        )
    if not (given_encoding or encoding.startswith("utf")):
        warn(
            f"{path} is not Unicode, and is read as {encoding}. If that is wrong, pass --encoding."
        )
    # A lone CR ends a line only in a file that has no line feed.
    ending = "\n" if "\n" in text else "\r"
    return [line.removesuffix("\r") for line in text.removesuffix(ending).split(ending)]
