"""A text's words, in any script."""

import re

import regex

from bertscore_udf.encoder.texts import normalised

# Scripts written without spaces count a character as a word.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"(?V1)[{UNSPACED}]\p{{M}}*|[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]+")
_ASCII_WORD = re.compile("[a-z0-9]+")


def words_of(text: str) -> list[str]:
    if text.isascii():
        return list(_ASCII_WORD.findall(text.lower()))
    return list(_WORD.findall(normalised(text).lower()))
