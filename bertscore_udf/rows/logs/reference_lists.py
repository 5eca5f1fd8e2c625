"""Several references in one cell: a list as pandas or JSON writes it."""

import ast
import re

from bertscore_udf.encoder.texts import well_formed
from bertscore_udf.rows.paths import DECODER

_LOOKS_LIKE_A_LIST = re.compile(r"""\s*\[\s*(?:(?:['"]|None|null|nan).*)?\]\s*""", re.S)
# numpy writes no commas between its items.
_ITEM = re.compile(r"""\s*('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|None|null|nan)\s*,?\s*""", re.S)


def parse_list(cell: str) -> list[str | None] | None:
    """None unless the cell is a list of texts."""
    inside, position = cell.strip()[1:-1].strip(), 0
    items: list[str | None] = []
    while position < len(inside):
        item = _ITEM.match(inside, position)
        if item is None:
            return None
        try:
            items.append(well_formed(_literal(item[1])) if item[1][0] in "'\"" else None)
        except (ValueError, SyntaxError):
            return None
        position = item.end()
    return items


def _literal(quoted: str) -> str:
    try:
        return str(DECODER.decode(quoted))
    except ValueError:
        return str(ast.literal_eval(quoted))


def is_list(text: str | None) -> bool:
    return text is not None and _LOOKS_LIKE_A_LIST.fullmatch(text) is not None
