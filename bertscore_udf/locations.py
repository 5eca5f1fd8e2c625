"""Table or path: decided here alone."""

import glob
import os
import re
from pathlib import Path

from bertscore_udf.errors import InputError, NoInput
from bertscore_udf.redaction import without_credentials

TEXT_FILE = re.compile(
    r"\.(csv|tsv|tab|txt|jsonl?|ndjson)(\.(gz|bz2|out))?$|\.(xls[xm]?|eval)$", re.I
)
_FILE_LIKE = re.compile(rf"{TEXT_FILE.pattern}|\.(parquet|gz)$|[*?]", re.I)
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:/")
_NAME_PART = re.compile(r"`((?:[^`]|``)+)`|([^.`]+)")


def input_is_table(name: str) -> bool:
    return not ("/" in name or os.path.exists(name) or _FILE_LIKE.search(name))


def output_is_schema(name: str) -> bool:
    return (
        "." in name.strip(".") and "/" not in name and name[0] != "." and not os.path.exists(name)
    )


def absolute(path: str) -> str:
    if without_credentials(path) != path:  # Spark and Hadoop would log it
        raise InputError(
            f"The path {path} holds a credential. Take it out, and give it to the file system's "
            "connector instead: see docs/clusters.md."
        )
    if path.startswith("dbfs:/Volumes/"):  # a volume is mounted, for Python and for Spark
        return path.removeprefix("dbfs:")
    return path if has_scheme(path) else os.path.abspath(os.path.expanduser(path))


def has_scheme(path: str) -> bool:
    return bool(_SCHEME.match(path))


def is_relative(path: str) -> bool:
    return not (has_scheme(path) or path.startswith("/"))


def is_remote(path: str) -> bool:
    return has_scheme(path) and on_this_machine(absolute(path)) is None


def on_this_machine(path: str) -> Path | None:
    """The path on the driver's own disk, unless its scheme names another file system."""
    if path.startswith("file:"):
        return Path("/" + path.removeprefix("file:").lstrip("/"))
    return None if _SCHEME.match(path) else Path(path)


def is_mounted_store(path: Path) -> bool:
    """Databricks shows object stores as local folders, which have no locks."""
    return path.parts[1:2] in (("Volumes",), ("dbfs",))


def require_relative_path_exists(name: str) -> None:
    """Saves starting Spark. An absolute path may be the cluster's, so Spark must look for that."""
    if (is_relative(name) and not input_is_table(name)) and not (
        os.path.exists(absolute(name)) or glob.glob(absolute(name), recursive=True) or "{" in name
    ):
        raise no_such_input(name)


def no_such_input(name: str) -> InputError:
    return NoInput(f"The input {name} does not exist. Check its path.")


def quoted_name(name: str) -> str:
    """A table or schema name that is safe in SQL."""
    if "${" in name:  # Spark would substitute a variable, even inside quotes
        raise InputError(f'The name {name} holds "${{". Choose another name.')
    return ".".join(f"`{quoted or bare}`" for quoted, bare in _NAME_PART.findall(name))


def display_name(path: str) -> str:
    return "/" + path.removeprefix("file:").lstrip("/") if path.startswith("file:") else path
