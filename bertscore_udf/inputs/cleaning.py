"""Takes reasoning and Markdown out of a text. A text that has neither stays as it is."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache, lru_cache

import pandas as pd
from markdown_it import MarkdownIt
from markdown_it.token import Token
from pyspark.sql import Column
from pyspark.sql import functions as F

from bertscore_udf.encoder.texts import MAX_CHARACTERS

# Signs of each, for a warning. They read the same in Python and in Spark SQL.
LOOKS_LIKE = {
    "reasoning": r"(?i)</?(?:think|thinking|reasoning)>",
    "markdown": r"(?m)\*\*\S|^ {0,3}(?:#{1,6} |```|[-*+] |\|.*\|)|\]\(http|`[^`\n]+`",
}
_TAG = re.compile(r"<(/?)(?:think|thinking|reasoning)>", re.I)
_MAY_BE_MARKDOWN = re.compile(r"[*_`\[<|~]|^[ \t]*(?:[-+>#=]|\d+[.)])", re.M)
_PLAIN = {"paragraph_open", "paragraph_close", "inline", "text", "softbreak", "hardbreak"}


def clean_text(text: str | None, steps: Collection[str]) -> str | None:
    if text and "reasoning" in steps:
        text = without_reasoning(text)
    if (
        text
        and "markdown" in steps
        and len(text) <= MAX_CHARACTERS
        and _MAY_BE_MARKDOWN.search(text)
    ):
        text = without_markdown(text)
    return text


def cleaned(text: Column, steps: Collection[str]) -> Column:
    def clean(texts: pd.Series) -> pd.Series:
        return pd.Series([clean_text(each, steps) for each in texts], dtype=object)

    return F.pandas_udf(clean, "string")(text) if steps else text  # type: ignore[call-overload]


def cleaned_lists(texts: Column, steps: Collection[str]) -> Column:
    def clean(lists: pd.Series) -> pd.Series:
        return pd.Series([[clean_text(each, steps) for each in own] for own in lists], dtype=object)

    return F.pandas_udf(clean, "array<string>")(texts) if steps else texts  # type: ignore[call-overload]


def without_reasoning(text: str) -> str:
    kept: list[str] = []
    start, opened = 0, None
    for tag in _TAG.finditer(text):
        if not tag[1]:
            opened = tag.start() if opened is None else opened
            continue
        # Without an opening tag, which a chat template often holds, all so far was reasoning.
        kept = [] if opened is None else [*kept, text[start:opened]]
        start, opened = tag.end(), None
    # A block that never closes means that no answer came. In mid-sentence the tag is just a word.
    is_unclosed = opened is not None and not text[start:opened].rpartition("\n")[2].strip()
    if not (start or is_unclosed):
        return text
    return "".join([*kept, text[start : opened if is_unclosed else None]]).strip()


@lru_cache(maxsize=256)
def without_markdown(text: str) -> str:
    tokens = _parser().parse(text)
    _restore_arithmetic(tokens)
    kinds = [each.type for token in tokens for each in (token, *(token.children or ()))]
    # "1984." or "- 5 degrees" alone is an answer, not a list.
    is_lone_item = kinds.count("list_item_open") == 1 and "\n" not in text.strip()
    if is_lone_item and re.match(r"\s*(\d|[-+] +\d)", text):
        marker, rest = [*text.split(maxsplit=1), ""][:2]
        return text if (plain := without_markdown(rest)) == rest else f"{marker} {plain}"
    if set(kinds) <= _PLAIN or re.match(r"\s*>[ =]*\d", text):
        return text
    return "".join(_blocks(tokens, re.split(r"\r\n|\r|\n", text))).strip()


@cache
def _parser() -> MarkdownIt:
    # HTML, indented code and link definitions would each swallow plain text, such as List<String>.
    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    return parser.disable(["code", "reference"])


def _restore_arithmetic(tokens: Sequence[Token]) -> None:
    """CommonMark reads 2*3*4 as emphasis."""
    for children in (token.children for token in tokens if token.children):
        opened: list[bool] = []
        for at, child in enumerate(children):
            if child.nesting == 1:
                before = children[at - 1].content[-1:] if at else ""
                after = children[at + 1].content[:1]
                opened.append(
                    child.markup.startswith("*")
                    and bool(re.fullmatch(r"[\w)][\w(]", before + after, re.ASCII))
                )
            if child.nesting and (opened[-1] if child.nesting == 1 else opened.pop()):
                child.type, child.content = "text", child.markup


def _blocks(tokens: Sequence[Token], lines: Sequence[str]) -> Iterator[str]:
    """Each block's text, after a line break, or two where the source has an empty line."""
    line = last = -1
    for token in tokens:
        line = token.map[0] if token.map else line
        if token.type in ("inline", "fence"):
            is_apart = line > 0 and not lines[line - 1].strip()
            yield (
                " " if line == last else "\n\n" if is_apart else "\n"
            )  # a row's cells share a line
            yield (
                "".join(map(_inline_text, token.children))
                if token.children
                else token.content.rstrip("\n")
            )
            last = line


def _inline_text(token: Token) -> str:
    if token.type in ("softbreak", "hardbreak"):
        return "\n"
    return "".join(map(_inline_text, token.children)) if token.children else token.content
