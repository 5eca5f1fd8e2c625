"""Takes reasoning and Markdown out of a text. A text that has neither stays as it is."""

import re
from collections.abc import Collection

import pandas as pd
from pyspark.sql import Column
from pyspark.sql import functions as F

from bertscore_udf.markdown import without_markdown

# Signs of each, for a warning. They read the same in Python and in Spark SQL.
LOOKS_LIKE = {
    "reasoning": r"(?i)</?(?:think|thinking|reasoning)>",
    "markdown": r"(?m)\*\*\S|^ {0,3}(?:#{1,6} |```|[-*+] |\|.*\|)|\]\(http|`[^`\n]+`",
}
_TAG = re.compile(r"<(/?)(?:think|thinking|reasoning)>", re.I)


def clean_text(text: str | None, steps: Collection[str]) -> str | None:
    if text and "reasoning" in steps:
        text = without_reasoning(text)
    return without_markdown(text) if text and "markdown" in steps else text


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
