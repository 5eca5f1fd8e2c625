"""What can be told from the text of --where, before Spark sees it."""

import re

_TOKEN = re.compile(
    r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`(?:[^`]|``)*`|--[^\n]*|/\*.*?\*/|\w+|\S""", re.S
)
_KEYWORDS = {"and", "or", "not", "in", "is", "null", "like", "between", "true", "false"}


def column_names(where: str | None) -> list[str]:
    """Every word that may name a column."""
    names = {}
    for token in _TOKEN.findall(where or ""):
        if token.startswith("`"):
            names[token[1:-1].lower()] = token[1:-1].replace("``", "`")
        elif re.match(r"[^\W\d]", token) and token.lower() not in _KEYWORDS:
            names[token.lower()] = token
    return list(names.values())


def is_compared_as_text(name: str, where: str) -> bool:
    """Whether the column is compared with a string. `release = '1.10'` must not match 1.1."""
    pattern = rf"""(?<![\w.])`?{re.escape(name)}`?\s*(==?|<>|!=|(not\s+)?(in\s*\(|like))\s*['"]"""
    return re.search(pattern, where, re.I) is not None


def conjuncts(where: str) -> list[str]:
    """Splits the condition at each outermost AND. A row must meet all of the parts."""
    parts, start, depth, in_between = [], 0, 0, False
    for token in _TOKEN.finditer(where):
        word = token[0].lower()
        depth += (word in ("(", "case")) - (word in (")", "end"))
        if depth < 0 or (depth == 0 and word == "or"):
            return [where]
        if depth == 0 and word == "and" and not in_between:
            parts.append(where[start : token.start()])
            start = token.end()
        elif depth == 0 and word in ("between", "and"):
            in_between = word == "between"
    return [*parts, where[start:]]
