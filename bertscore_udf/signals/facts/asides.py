"""Takes out what holds digits but states no fact, and writes figures in one way."""

import re
import unicodedata

from bertscore_udf.encoder.texts import normalised

_ADDRESS = re.compile(
    r"(?<![\w.@/+-])(?:[a-z]{2,8}://|www\.|[\w.+-]{1,64}@\w|(?:[\w-]{1,63}\.){1,4}[a-z]{2,6}/(?=\w))"
    r"[^\s<>)\]]*",
    re.I,
)
_FILE = r"[\w./-]{1,80}\.(?:pdf|docx?|xlsx?|pptx?|txt|md|html?|csv|json)\b(?:#[\w=&-]{1,40})?"
_SOURCE = r"(?:sources?|ref(?:erence)?s?|doc(?:ument)?s?|passage|chunk|cit(?:e|ation)|pp?|pages?)"
_CITATION = re.compile(
    # After "is" or a colon, a figure in brackets is the answer.
    r"(?:(?<=[\w.,;!?\"')\]])|(?<=[\w.,;!?\"')\]] )(?<! is )(?<! are ))"
    r"\[\^?\d{1,3}(?: ?[,–-] ?\d{1,3}){0,9}\^?\]"
    rf"|[\[(](?:see )?(?:{_SOURCE}(?:[:._#]? ?\d|:)|[^\[\]()\n]{{0,80}}?"
    r"(?:\.(?:pdf|docx?|txt|md|html?)\b|, (?:pp?\.|page) ?\d| et al\.))[^\[\]()\n]{0,80}[\])]"
    rf"|【[^【】]{{1,80}}†[^【】]{{0,80}}】|【\d{{1,3}}】|(?<![\w./-]){_FILE}",
    re.I,
)
# A footnote's mark that has lost its raised position: "by Ada Byron1." or "in 18431."
_FOOTNOTE = re.compile(
    r"(?=\d)(?:(?:(?<=[a-z]{3})|(?<=[a-z”’)][”’)]))\d{1,3}(?=\.?$|[.,] )"
    r"|(?:(?<=\bin [12]\d{3})|(?<=\d, [12]\d{3})|(?<=(?:ry|ch|il|ay|ne|ly|st|er) (?:19|20)\d\d))"
    r"[1-5]{1,2}(?=\.$|\. [A-Z ]))"
)
# Each starts with a rare character, so a text without one is passed over quickly.
_MAY_CITE = re.compile(
    rf"\[|【|\((?:see )?{_SOURCE}|\.(?:pdf|doc|xls|ppt|txt|md|htm|csv|json)"
    r"|, (?:pp?\.|page)|\.(?<= et al\.)"
)
_MAY_HAVE_FOOTNOTE = re.compile(r"\d(?:(?<=[a-z”’)]\d)|\d{4}\.|\d{5}\.)")
_LINE_MARK = re.compile(
    r"^[ \t>#*_•-]{0,12}(?:step )?\(?\d\d?(?:\.\d)?[.):][*_]{0,2} (?=\D)", re.M | re.I
)
_INLINE_MARK = re.compile(r"(?<!\S)\(?(\d\d?)[.)] (?=\D)")
_RAISED_POINT = re.compile(r"[·‧∙⋅٫](?<=\d.)(?=\d)")
_MAY_BE_ADDRESS = re.compile(r"://|@|\.(?:(?<=www\.)|[a-z]{2,6}/)", re.I)

_DOLLAR_MATHS = re.compile(
    r"\$(?<!\\\$)\$?(?=\S)([^$\n]{0,200}\\[^$\n]{1,200}|-?[\d.,]{1,30})(?<=[^\s\\])\$\$?(?!\d)"
)
_LATEX = (
    (re.compile(r"(?<=\d)(?=\\[dt]?frac\{\d+\}\{\d+\})"), " "),  # a mixed number
    (re.compile(r"\^\{?\\circ\}? ?"), "°"),
    (re.compile(r"\\(?:times|cdot)\b"), "×"),
    (re.compile(r"\\[dt]?frac\{([^{}]{1,30})\}\{([^{}]{1,30})\}"), r"\1/\2"),
    (re.compile(r"(?<=\d)\\[,;:! ](?=\d{3})|\\!|\\(?=[$%])|\\[()\[\]]"), ""),
    (re.compile(r"\{([,.])\}|\\(?:text|math)[a-z]{0,4}\{([^{}]{0,200})\}"), r"\1\2"),
    (re.compile(r"\\[,;: ]"), " "),
)
_WIDE_COMMA = re.compile("，(?!\\d{3}(?!\\d))")  # between two figures, and not within one
_HYPHEN = re.compile("[‐‒−]")
_EXPONENT = re.compile("⁻?[⁰¹²³⁴-⁹]+")
_BEFORE_A_FRACTION = re.compile(r"(?<=\d)(?=[¼-¾⅐-⅞])")


def with_carets(text: str) -> str:
    """Writes 10³ as 10^³ and 2½ as 2 ½, because NFKC would make them 103 and 21/2."""
    if unicodedata.is_normalized("NFKC", text):
        return text
    return _BEFORE_A_FRACTION.sub(" ", _EXPONENT.sub(r"^\g<0>", text))


def plain_figures(text: str) -> str:
    """Without LaTeX, and with the usual digits, spaces and hyphens."""
    if not text.isascii():
        text = normalised(with_carets(_WIDE_COMMA.sub(", ", text)), "NFKC")
        text = _HYPHEN.sub("-", text).replace("⁄", "/")
    if "\\" not in text and text.count("$") < 2:
        return text
    text = _DOLLAR_MATHS.sub(r"\1", text)
    if "\\" in text or "{" in text:
        for pattern, plain in _LATEX:
            text = pattern.sub(plain, text)
    return text


def without_citations(text: str) -> str:
    is_json = text[:1] in "{[" and text[-1:] in "}]"
    if is_json:
        return text
    text = _CITATION.sub(" ", text) if _MAY_CITE.search(text.lower()) else text
    return _FOOTNOTE.sub("", text) if _MAY_HAVE_FOOTNOTE.search(text) else text


def without_asides(text: str) -> str:
    if ("/" in text or "@" in text or "www." in text) and _MAY_BE_ADDRESS.search(text):
        text = _ADDRESS.sub(" ; ", text)
    may_list = "2. " in text or "2) " in text
    marks = [int(number) for number in _INLINE_MARK.findall(text)] if may_list else []
    if marks[:2] == [1, 2]:  # a list within a line: only numbers that count up are markers
        expected = 1

        def drop(mark: re.Match[str]) -> str:
            nonlocal expected
            is_next = int(mark[1]) == expected
            expected += is_next
            return "; " if is_next else mark[0]

        text = _INLINE_MARK.sub(drop, text)
    if "\n" in text or text.lstrip("*#( ").startswith(("1.", "1)")):
        text = _LINE_MARK.sub("; ", text)
    return _RAISED_POINT.sub(".", without_citations(text))
