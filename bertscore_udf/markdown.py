"""Takes Markdown's marks out of a text, and nothing else. It runs in linear time.

A CommonMark parser would read __init__, a.* and a list of figures as markup, and lose them.
"""

import re
from collections.abc import Iterator

_MAY_BE_MARKDOWN = re.compile(
    r"[*_`|~\]\n](?:(?<![\]\n])|(?<=\])\(|(?<=\n)[ \t]*(?:[-+>#=]|1[.)]))"
)
_JSON = re.compile(r"""\s*(?:\{\s*["}]|\[\s*["{\[\d-]).*[}\]]\s*""", re.S)
_FENCE = re.compile(r"[ \t]*(?:```+|~~~+)[\w+#. -]{0,30}")
_RULE = re.compile(r"[ \t]*(?:[-*_=] ?){3,}")
_TABLE_RULE = re.compile(r"(?=[^|]*\|)(?=[^-]*-)[ \t|:-]+")
_LEAD = re.compile(r"[ \t]*(?:(?:> ?)+(?![ =>]*\d)|(?=[-*+] |#{1,6} ))(?:#{1,6} +|[-*+] +)?")
_ITEM = re.compile(r"[ \t]*(\d{1,3})[.)] +(?=\S)")
_INLINE_MARK = re.compile(r"[`\]|*_~]")
_MAX_SPAN = 1_000  # characters that a pair of marks may hold
# Code and maths keep every character.
_VERBATIM = re.compile(
    rf"(?<!`)(``?`?)(?!`)([^`]{{1,{_MAX_SPAN}}})\1(?!`)"
    rf"|\$\$?(?![\s\d])[^$]{{1,{_MAX_SPAN}}}(?<!\s)\$\$?|\\[(\[][^\\]{{0,200}}(?:\\\w[^\\]{{0,200}}){{0,40}}\\[)\]]"
)
_LINK = re.compile(
    rf"(?<![\w\]])!?\[([^\[\]]{{1,{_MAX_SPAN}}})\]\(([^\s()]{{1,{_MAX_SPAN}}}(?:\([^\s()]{{0,99}}\))?)\)"
)
_OPENS, _CLOSES = r"(?<![A-Za-z0-9_*/\\.)\]~])", r"(?![A-Za-z0-9_*/~])"
_EMPHASIS = {
    mark.replace("\\", ""): re.compile(
        rf"{_OPENS}{mark}(?![\s.,/]){ahead}([^{mark[-1]}]{{1,{_MAX_SPAN}}})(?<![\s/]){mark}{_CLOSES}"
    )
    for mark, ahead in (
        *((r"\*" * count, "") for count in (3, 1, 2)),
        ("__", "(?=[^_]{0,99} )"),  # one word, such as __init__, is a name
        ("_", ""),
        ("~~", ""),
    )
}
_PLACEHOLDER = "\ufdd0"  # a Unicode noncharacter, which stands in for a verbatim span


def without_markdown(text: str, keeps_addresses: bool = True) -> str:
    """A text that has no Markdown stays exactly as it is."""
    if not _MAY_BE_MARKDOWN.search("\n" + text) or _PLACEHOLDER in text or _JSON.fullmatch(text):
        return text
    plain = "\n".join(_lines(text.split("\n"), keeps_addresses))
    return text if plain == text else plain.strip()


def _lines(lines: list[str], keeps_addresses: bool) -> Iterator[str]:
    numbers = [int(item[1]) for item in map(_ITEM.match, lines) if item]
    is_numbered = len(numbers) > 1 and numbers[0] == 1 and numbers[1] <= 2
    has_table = any(map(_TABLE_RULE.fullmatch, (line.rstrip() for line in lines[1:])))
    is_multiline, is_code, last_number = len(lines) > 1, False, 0
    for line in lines:
        bare = line.rstrip()
        if _FENCE.fullmatch(bare) or (bare.strip() == "$$" and not is_code):
            is_code = not is_code
            yield from [line] if "$" in bare else ()
        elif is_code:
            is_code = bare.strip() != "$$"
            yield line
        elif not (is_multiline and (_RULE.fullmatch(bare) or _TABLE_RULE.fullmatch(bare))):
            # Alone, "- 5 degrees" is an answer and no list.
            lead = _LEAD.match(line)
            if lead and (is_multiline or not re.match(r"\s*[-+] +\d", line)):
                line = line[lead.end() :]
            item = _ITEM.match(line)
            if is_numbered and item and int(item[1]) <= last_number + 1:
                line, last_number = line[item.end() :], max(last_number, int(item[1]))
            yield _inline(line, has_table, keeps_addresses)


def _inline(line: str, has_table: bool, keeps_addresses: bool) -> str:
    verbatim_spans: list[str] = []

    def keep(span: re.Match[str]) -> str:
        verbatim_spans.append(span[2] or span[0])
        return _PLACEHOLDER

    def link(match: re.Match[str]) -> str:
        has_more = (keeps_addresses and match[1] != match[2]) or _PLACEHOLDER in match[2]
        return f"{match[1]} ({match[2]})" if has_more else match[1]

    if not _INLINE_MARK.search(line):
        return line
    line = _LINK.sub(link, _VERBATIM.sub(keep, line))
    if has_table and "|" in line:
        cells = re.split(r"(?<!\\)\|", line)
        line = " ".join(filter(None, map(str.strip, cells))).replace("\\|", "|")
    for mark, pattern in _EMPHASIS.items():
        if mark in line:
            line = pattern.sub(r"\1", line)
    first, *rest = line.split(_PLACEHOLDER)
    return first + "".join(span + after for span, after in zip(verbatim_spans, rest, strict=True))
