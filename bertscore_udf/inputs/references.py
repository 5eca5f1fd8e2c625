"""Several references in one cell: a list as pandas or JSON writes it, or texts joined by a mark."""

import ast
import re
from collections.abc import Collection, Sequence

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from bertscore_udf.encoder.texts import well_formed
from bertscore_udf.inputs.cleaning import cleaned_lists
from bertscore_udf.inputs.conditions import checking_where
from bertscore_udf.inputs.paths import DECODER

_LOOKS_LIKE_A_LIST = r"""(?s)^\s*\[\s*(?:(?:['"]|None|null|nan).*)?\]\s*$"""
# numpy writes no commas between its items.
_ITEM = re.compile(r"""\s*('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|None|null|nan)\s*,?\s*""", re.S)


def parse_list(cell: str) -> list[str | None] | None:
    """None unless the cell is a list of texts."""
    inside, at = cell.strip()[1:-1].strip(), 0
    items: list[str | None] = []
    while at < len(inside):
        if (item := _ITEM.match(inside, at)) is None:
            return None
        try:
            items.append(well_formed(_literal(item[1])) if item[1][0] in "'\"" else None)
        except (ValueError, SyntaxError):
            return None
        at = item.end()
    return items


def _literal(quoted: str) -> str:
    try:
        return str(DECODER.decode(quoted))
    except ValueError:
        return str(ast.literal_eval(quoted))


def has_lists_in_cells(references: DataFrame, candidates: DataFrame) -> bool:
    """Where the answers are such lists too, a list is the task's answer, and so one text."""

    def share(frame: DataFrame, text: Column) -> float:
        found = F.when(text.isNotNull(), text.rlike(_LOOKS_LIKE_A_LIST).cast("double"))
        with checking_where():  # this is the first action on the rows
            return float(frame.agg(F.avg(found).alias("share")).collect()[0][0] or 0)

    listed = share(references, _only(F.col("references")))
    return listed > 0 and share(candidates, F.col("candidate")) < listed / 2


def split_references(
    references: Column, unpack: Column | None, separator: str | None, clean: Collection[str]
) -> Column:
    """`unpack` says in which rows a cell that looks like a list is one."""

    def parse(cells: pd.Series) -> pd.Series:
        lists: Sequence[object] = [None if cell is None else parse_list(cell) for cell in cells]
        return pd.Series(lists, dtype=object)

    if unpack is not None:
        cell = F.when(unpack & _only(references).rlike(_LOOKS_LIKE_A_LIST), _only(references))
        parsed = F.pandas_udf(parse, "array<string>")(cell)  # type: ignore[call-overload]
        references = F.coalesce(parsed, references)
    references = F.coalesce(references, F.array().cast("array<string>"))
    if separator:
        literal = "".join(f"\\x{{{ord(each):x}}}" for each in separator)
        pieces = F.transform(F.array_compact(references), lambda text: F.split(text, literal))
        references = F.transform(F.flatten(pieces), lambda text: F.trim(text))
    return cleaned_lists(references, clean)


def is_no_list(text: Column) -> Column:
    return ~F.coalesce(text.rlike(_LOOKS_LIKE_A_LIST), F.lit(False))


def _only(references: Column) -> Column:
    return F.when(F.size(references) == 1, F.get(references, 0))
