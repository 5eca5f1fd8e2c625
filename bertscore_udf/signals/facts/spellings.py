"""Rewrites the many spellings of a number or a date into those that the readers know."""

import re
from functools import lru_cache
from math import prod

from text_to_num import alpha2digit

from bertscore_udf.signals.facts.english import CARDINALS, MONTHS

SCALES_ABROAD = {
    name: size
    for names, size in {
        "tausend mille mil mila duizend тыс тысяч тысячи": 10**3,
        "million millionen millions mio millón millones milhão milhões milione milioni": 10**6,
        "miljoen млн миллион миллиона миллионов": 10**6,
        "milliarde milliarden mrd milliard milliards bilhão bilhões miliardo miliardi": 10**9,
        "miljard млрд миллиард миллиарда миллиардов": 10**9,
    }.items()
    for name in names.split()
}
_PHRASES = {
    "per cent": "percent",
    "percentage points": "pp",
    "percentage point": "pp",
    "basis points": "bp",
    "degrees celsius": "°c",
    "degrees fahrenheit": "°f",
    "° c ": "°c ",
    "b.c.e": "bc",
    "b.c.": "bc",
    "a.d.": "ad",
}
_KELVIN = re.compile(r" K\b(?<=\d K)")  # "300 K" is a temperature, and "300K" is 300,000
_HALF_A_SCALE = re.compile(r"half a (?=hundred|thousand|[mb]illion)")
_DENOMINATORS = {"half": 2, "third": 3, "quarter": 4, "fifth": 5, "eighth": 8, "tenth": 10}
_FRACTION_IN_WORDS = re.compile(
    rf"\b(one|two|three|four|five|seven|nine)[ -]({'|'.join(_DENOMINATORS)})s?\b", re.I | re.A
)
_CJK_SCALES = {
    **dict.fromkeys("十", 10),
    **dict.fromkeys("百백", 100),
    **dict.fromkeys("千천", 10**3),
    **dict.fromkeys("万萬만", 10**4),
    **dict.fromkeys("亿億억", 10**8),
    **dict.fromkeys("兆조", 10**12),
}
_CJK = "".join(_CJK_SCALES)
_CJK_PART = rf"\d[\d,.]{{0,15}} ?[{_CJK}]{{1,3}}"
_CJK_FIGURE = re.compile(rf"(?<![\d,.]){_CJK_PART}(?: ?{_CJK_PART}){{0,4}}(?:\d{{1,4}})?")
_HAN_DIGITS = str.maketrans("〇零一二两三四五六七八九", "001223456789")
# One character alone is often part of a word, as in 一共 (in all), so it needs a counter after it.
_HAN_NUMERAL = re.compile(
    "(?<![0-9])[一二两三四五六七八九十]"
    "(?:[〇零一二两三四五六七八九十百千万亿]{1,15}|(?=[个個人天年月日次元岁歳本件名只条。]|$))"
)
_DATE_ABROAD = re.compile(
    r"(?<!\w)(?:(\d\d?)(?:\.|er|o|°|-го)? (?:de |d['’])?)?([^\s\d.,;:()'’]{3,20})"
    r"(?:\.?,? (?:del? )?([12]\d{3})(?!\d))?"
)
_FIGURE_WITH_WORD = re.compile(r"(\d \w+)")
_NUMBER_WORD_LANGUAGES = ("de", "es", "fr", "it", "nl", "pt")


def standard_spelling(text: str) -> str:
    """In lower case. Applying it twice changes nothing more."""
    text = _KELVIN.sub(" kelvin", text).lower()
    for phrase, standard in _PHRASES.items():
        text = text.replace(phrase, standard)
    text = _HALF_A_SCALE.sub("0.5 ", text)
    return text if text.isascii() else _CJK_FIGURE.sub(lambda match: _cjk_value(match[0]), text)


def with_digits(text: str, language: str) -> str:
    """Writes "zweiundvierzig" and 四十二 as 42. English whole numbers have their own reader."""
    if language == "en":
        text = _FRACTION_IN_WORDS.sub(_fraction_in_digits, text)
    if language in _NUMBER_WORD_LANGUAGES:
        # Under the threshold a lone word stays, because "ein" and "un" are also articles.
        threshold = 2 if " " in text else 0
        pieces = _FIGURE_WITH_WORD.split(text)  # it would write "3 millions" as "3 1000000"
        pieces[::2] = [alpha2digit(piece, language, threshold) for piece in pieces[::2]]
        return "".join(pieces)
    return text if text.isascii() else _HAN_NUMERAL.sub(_han_in_digits, text)


def with_english_months(text: str, language: str) -> str:
    """Writes "14 de marzo de 2019" as "14 March 2019"."""
    months = {} if language == "en" else _months(language)
    if not months:
        return text

    def in_english(date: re.Match[str]) -> str:
        day, name, year = date.groups()
        if name.lower() not in months or not (day or year):
            return date[0]
        return " ".join(filter(None, (day, months[name.lower()], year)))

    return _DATE_ABROAD.sub(in_english, text)


@lru_cache(maxsize=64)
def _months(language: str) -> dict[str, str]:
    # Importing dateparser takes 0.3 s, which a night in English should not pay.
    from dateparser.languages.loader import default_loader

    try:
        names = default_loader.get_locale(language).info
    except ValueError:  # a language that it does not know
        return {}
    return {name.lower(): month.title() for month in MONTHS for name in names[month]}


def _fraction_in_digits(words: re.Match[str]) -> str:
    return f"{CARDINALS[words[1].lower()]}/{_DENOMINATORS[words[2].lower()]}"


def _han_in_digits(numeral: re.Match[str]) -> str:
    digits = numeral[0].translate(_HAN_DIGITS)
    return _cjk_value(re.sub(r"(?<![1-9])十", "1十", digits))


def _cjk_value(figure: str) -> str:
    """3万5000 is 35000."""
    total = group = 0.0
    for digits, scales in re.findall(rf"(\d[\d,]*(?:\.\d+)?) ?([{_CJK}]*)", figure):
        sizes = [_CJK_SCALES[character] for character in scales]
        group += float(digits.replace(",", "")) * prod(size for size in sizes if size < 10**4)
        large = prod(size for size in sizes if size >= 10**4)
        if large > 1:
            total, group = total + group * large, 0.0
    return f"{total + group:.3f}".rstrip("0").rstrip(".")
