"""Column names as people type them."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from bertscore_udf.errors import InputError, listing


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    return "_".join(name.replace("\ufeff", "").casefold().split())


def find_name(wanted: str, names: Iterable[str]) -> str | None:
    """The exact name if it is there, else the one that differs only in case or spaces."""
    names = list(names)
    matches = [name for name in names if name == wanted] or [
        name for name in names if fold(name) == fold(wanted)
    ]
    if len(matches) > 1:
        raise _repeated_column(wanted, len(matches))
    return matches[0] if matches else None


def require_distinct(names: Iterable[object]) -> None:
    """For a pandas DataFrame, which cannot be converted if it has a name twice."""
    for name, count in Counter(map(str, names)).items():
        if count > 1:
            raise _repeated_column(name, count)


def _repeated_column(name: str, count: int) -> InputError:
    return InputError(f'{count} columns are called "{name}". Rename all but one.')


def missing_column(
    wanted: str, source: str, names: Iterable[str], option: str, sample: str | None = None
) -> InputError:
    available = listing(name[:60] for name in names) or "no columns"
    row = f" A row of it: {' '.join(sample.split())[:400]}" if sample and "." in wanted else ""
    return InputError(
        f'Column "{wanted}" is not in {source}. It has: {available}. Pass {option}.{row}'
    )
