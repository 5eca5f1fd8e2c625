"""Numbers in a text, with their units, and which of them another text lacks."""

import re
from collections import defaultdict
from itertools import accumulate, compress, count, product
from math import floor, log10
from typing import NamedTuple

from bertscore_udf.memo import WordMemo, text_cache
from bertscore_udf.signals.facts import english, units
from bertscore_udf.signals.facts.spellings import SCALES_ABROAD, standard_spelling

# How sure it is that the text states a number. A STATED number that the other text lacks raises the
# flag. A less certain one does so only if each text has a number that the other lacks.
HINTED, WEAK, WORDED, STATED = range(4)

_CLOCK_TIME = (
    r"(?<![\d:.])[012]?\d(?:[:.][0-5]\d)? ?[ap]\.?m\b\.?|(?<![\d:])[012]?\d:[0-5]\d(?![\d:])"
)
_DIGITS = r"\d{1,3}(?:[ '’]\d{3}){1,5}(?!\d)(?:[.,]\d+)?|\d+(?:[.,]\d+)*|(?<![\w.)\]])\.\d+"
_FRACTION = r"(?<![\d/])(?:(\d{1,3}) (?=\d/\d))?(\d{1,6})/([1-9]\d{0,5})(?![\d/]|[.,]\d)"
_POWER = (
    r"(?:(\d{1,6}(?:\.\d{1,12})?)(?:e(?=[-+]?\d\d?\b)| ?[x×*·] ?10\^)|([1-9]\d?)\^)"
    r"(?:[{(]([-+]?\d\d?)[})]|([-+]?\d\d?)(?!\.?\d))"
)
_COMPOUND = re.sub(r"\((?=\\d|\[)", "(?:", f"{_FRACTION}|{_POWER}")  # without their groups
_TOKEN = re.compile(rf"([^\W\d_]+|(?=\S)(?:{_CLOCK_TIME}|{_COMPOUND}|{_DIGITS}|°[cf]\b|\S))")
_MINUS = re.compile(r"(?:^|[(=:<>{\[\n]|(?:^|[^\d%]) )[-−–][$€£]?$")
_END_OF_A_NAME = re.compile(r"[a-z]-?$")
_WEAK_HINTS = ("once", "twice", "thrice", "half", "double", "triple")
NUMBER_WORDS = frozenset([*english.CARDINALS, *english.ORDINALS, *english.SCALES, *_WEAK_HINTS])
_MAY_START_A_NUMBER = WordMemo(
    lambda word: word in NUMBER_WORDS or word in english.HINTS or word.lstrip(".")[:1].isdecimal()
)
_SHORT_SCALES = {"k": 10**3, "mn": 10**6, "mln": 10**6, "bn": 10**9, "tn": 10**12}
_SCALES_AFTER_A_CURRENCY = {"m": 10**6, "mm": 10**6, "b": 10**9, "cr": 10**7}
_ENGLISH_SCALES = _SHORT_SCALES | english.SCALES | {"lakhs": 10**5, "crores": 10**7}
_OTHER_SCALES = _SHORT_SCALES | SCALES_ABROAD
_CLOCK = ("clock", 1.0)
_PERCENT = units.UNITS["%"]
_MAX_ROUNDED_NUMBERS = 30  # numbers of a text; each is tried against each
_DIRECTIONS = ("from", "to")
_MAX_VALUE = 10**30
_MAX_DIGITS = 15  # past this it is an identifier, compared as written


class Number(NamedTuple):
    text: str
    values: tuple[float | str, ...]  # 1.500 has two outside English
    certainty: int
    unit: tuple[str, float] | None = None
    label: str | None = None  # the word that it counts
    unscaled: float | str | None = None  # the 5 of "5 million"
    parts: tuple[float, ...] = ()  # the 7 and the 12 of "7/12", which may be no fraction
    span: tuple[int, int] = (0, 0)  # in the text's standard spelling

    def in_base_unit(self) -> set[tuple[str, float | str]]:
        kind, size = self.unit or ("", 1)
        return {(kind, _times(value, size)) for value in self.values}

    def bare(self) -> set[float | str]:
        if self.unit == _CLOCK:  # "at 3 pm" agrees with "at 3"
            return {_times(float(value) - back, 1) for value in self.values for back in (0, 12)}
        return set(self.values)

    def rounds_to(self, other: "Number") -> bool:
        """12.34 to 12.3, and 27.5% to 0.275. One digit must also be within 1%."""
        is_share = {self.unit, other.unit} == {None, _PERCENT}
        factor = 1 if not is_share else 0.01 if self.unit else 100
        if self.unit != other.unit and self.unit and other.unit:
            return False
        for exact, coarse in product(self.values, other.values):
            if isinstance(exact, float) and isinstance(coarse, float) and coarse:
                digits = len(f"{abs(coarse):.{_MAX_DIGITS}g}".replace(".", "").lstrip("0"))
                for value in {exact, float(_times(exact, factor))}:
                    step = 10.0 ** (floor(log10(abs(coarse))) + 1 - digits)
                    margin = step * 0.500001 if digits > 1 else abs(coarse) / 100
                    if value == coarse or (abs(value - coarse) <= margin and step <= 1):
                        return True
        return False


def _times(value: float | str, factor: float) -> float | str:
    """Rounded, so that 1.1 kg is 1,100 g."""
    if isinstance(value, str) or (factor == 1 and value % 1 == 0 and abs(value) < 10**_MAX_DIGITS):
        return value
    return float(f"{value * factor:.{_MAX_DIGITS}g}")


def find_numbers(text: str, is_english: bool) -> list[Number]:
    text = standard_spelling(text)
    pieces = _TOKEN.split(text)  # white space and tokens in turn
    words, bounds = pieces[1::2] + [""] * 4, [*accumulate(map(len, pieces))]
    numbers, end = [], 0
    for index in compress(count(), map(_MAY_START_A_NUMBER.__getitem__, words)):
        if index < end:
            continue
        word, number, end = words[index], None, index + 1
        if word.isalpha():
            number, end = _spelled(words, index) if is_english else (None, end)
        elif ":" in word or "m" in word:
            number = _clock(word)
        else:
            position = bounds[2 * index]
            number = _digits(word, text[max(0, position - 4) : position], is_english)
        if number is not None:
            number, end = _with_context(number, words, index, end, is_english)
            start = bounds[2 * (index - (words[index - 1] in units.BEFORE_THE_NUMBER))]
            sign = "-" if number.text.startswith("-") else ""
            stop = bounds[2 * end - 1]
            numbers.append(Number(sign + text[start:stop], *number[1:-1], (start, stop)))
    return numbers


def unmatched_numbers(ours: list[Number], theirs: list[Number]) -> list[Number]:
    """Ours that equal none of theirs. A number without a unit equals one with any."""
    stated_alike = {(number.values, number.unit) for number in theirs if number.certainty > HINTED}
    ours = [
        number
        for number in ours
        if number.certainty > HINTED and (number.values, number.unit) not in stated_alike
    ]
    if not ours:  # as in most pairs
        return []
    measured = {key for number in theirs if number.unit for key in number.in_base_unit()}
    unitless = {value for number in theirs if not number.unit for value in number.bare()}
    all_values = {value for number in theirs for value in number.bare()}
    sure = {value for number in theirs if number.certainty > HINTED for value in number.bare()}
    parts = {part for number in theirs for part in number.parts}
    stated = [other for other in theirs if other.certainty == STATED][:_MAX_ROUNDED_NUMBERS]
    return [
        number
        for number in ours
        if (
            unitless if number.unit else all_values if number.certainty > WEAK else sure
        ).isdisjoint(number.bare())
        and parts.isdisjoint(number.values)
        and not (number.parts and all_values.issuperset(number.parts))
        and measured.isdisjoint(number.in_base_unit())
        and not any(number.rounds_to(other) or other.rounds_to(number) for other in stated)
    ]


def swapped_numbers(ours: list[Number], theirs: list[Number]) -> tuple[list[Number], list[Number]]:
    """Two numbers that have changed places, as in "12 seats, 80 cars" and "80 seats, 12 cars"."""
    our_numbers, their_numbers = _by_label(ours), _by_label(theirs)
    moves = {
        (number.values, their_numbers[label].values): label
        for label, number in our_numbers.items()
        if label in their_numbers
    }
    labels = [label for (was, now), label in moves.items() if was != now and (now, was) in moves]
    return [our_numbers[label] for label in labels], [their_numbers[label] for label in labels]


def _by_label(numbers: list[Number]) -> dict[str, Number]:
    groups = defaultdict(list)
    for number in numbers:
        if number.label and number.certainty >= WORDED:
            groups[number.label].append(number)
    return {label: group[0] for label, group in groups.items() if len(group) == 1}


def _clock(text: str) -> Number:
    hour, *minutes = map(int, re.findall(r"\d+", text))
    hours = [hour % 12 + 12 * ("p" in text)] if "m" in text else [hour, hour % 12 + 12]
    values = tuple(full_hour + sum(minutes) / 100 for full_hour in hours)
    return Number(text, values, STATED, _CLOCK)


def _digits(token: str, lead: str, is_english: bool) -> Number:
    in_a_name = _END_OF_A_NAME.search(lead) is not None and not lead.endswith(("usd", "eur"))
    return _read_digits(token, _MINUS.search(lead) is not None, in_a_name, is_english)


@text_cache(max_characters=400_000)
def _read_digits(token: str, negative: bool, in_a_name: bool, is_english: bool) -> Number:
    compound = _compound(token)
    if compound:
        value, parts = compound
        return Number("-" * negative, (_times(value, -1 if negative else 1),), STATED, parts=parts)
    digits = [str(int(character)) if character.isdecimal() else character for character in token]
    written = re.sub("[ '’]", "", "".join(digits))
    values: tuple[float | str, ...] = _readings(written, is_english) or (written,)
    if negative:
        values = tuple(_times(value, -1) for value in values)
    # Other languages' number words are unknown here, and it is small numbers that get spelled out.
    maybe_spelled = not is_english and written.isdigit() and len(written) <= 2
    return Number("-" * negative, values, WORDED if in_a_name or maybe_spelled else STATED)


def _compound(token: str) -> tuple[float, tuple[float, ...]] | None:
    """The value of "2 1/4", "4.2e-3" or "10^3", and a fraction's parts."""
    fraction = re.fullmatch(_FRACTION, token)
    if fraction:
        whole, above, below = (float(part or 0) for part in fraction.groups())
        return whole + above / below, (above, below)
    power = re.fullmatch(_POWER, token)
    if power:
        return float(power[1] or 1) * float(power[2] or 10) ** int(power[3] or power[4]), ()
    return None


def _readings(written: str, is_english: bool) -> tuple[float, ...]:
    if len(written) > _MAX_DIGITS:
        return ()
    values = []
    for group, point in (",.", ".,"):
        if re.fullmatch(
            rf"(?:[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}}|\d*)(?:[{point}]\d+)?",
            written,
        ):
            values.append(float(written.replace(group, "").replace(point, ".")))
    return tuple(dict.fromkeys(values[:1] if is_english else values))


def _spelled(words: list[str], start: int) -> tuple[Number | None, int]:
    total, group, next_word_limit, index, end = 0.0, 0.0, 100, start, start
    while index < start + 30:
        word = words[index]
        small = english.CARDINALS.get(word, english.ORDINALS.get(word))
        joins_two_words = word == "-" or (word == "and" and next_word_limit == 100)
        is_unit_of_time = word == "second" and index > start
        if small is not None and small < next_word_limit and not is_unit_of_time:
            group, next_word_limit, end = group + small, 10 if small >= 20 else 0, index + 1
            if word in english.ORDINALS:
                break
        elif word in english.SCALES:
            scale, next_word_limit, end = english.SCALES[word], 100, index + 1
            group = min((group or (not total)) * scale, _MAX_VALUE)
            if scale >= 1000:
                total, group = total + group, 0
        elif index == start or index != end or not joins_two_words:
            break
        index += 1
    if end == start:
        hint = english.HINTS.get(words[start])
        certainty = WEAK if words[start] in _WEAK_HINTS else HINTED
        return None if hint is None else Number("", (hint,), certainty), start + 1
    value = total + group
    if words[end] == "point" and english.CARDINALS.get(words[end + 1], 10) < 10:
        value, end = value + english.CARDINALS[words[end + 1]] / 10, end + 2
    elif words[end : end + 3] == ["and", "a", "half"]:
        value, end = value + 0.5, end + 3
    weak = value == 1 or words[end - 1] in english.ORDINALS
    return Number("", (value,), WEAK if weak else WORDED), end


def _with_context(
    number: Number, words: list[str], start: int, end: int, is_english: bool
) -> tuple[Number, int]:
    """Takes in the sign, the scale, the unit and the thing counted."""
    if number.unit:
        return number, end
    known = units.UNITS if is_english else units.SYMBOLS
    before = words[start - 1]
    unit = known[before] if before in units.BEFORE_THE_NUMBER else None
    scales = _ENGLISH_SCALES if is_english else _OTHER_SCALES
    scales = scales | _SCALES_AFTER_A_CURRENCY if unit else scales
    factor = -1 if before in ("minus", "negative") and is_english else 1
    while words[end] in scales and number.certainty > HINTED and end < start + 40:
        factor, end = factor * scales[words[end]], end + 1
        if abs(factor) > _MAX_VALUE:
            break
    after = end + (words[end] == "-" or (words[start] == "half" and words[end] in ("a", "an")))
    if words[after] in known and not unit and words[start] not in english.ORDINALS:
        unit, end = known[words[after]], after + 1
    counted = (
        words[end] if words[end].isalpha() and words[end] not in english.FUNCTION_WORDS else None
    )
    lead = words[start - 2] if before in units.BEFORE_THE_NUMBER else before
    values = tuple(_times(value, factor) for value in number.values)
    decade = values[0]
    if words[end] == "s" and isinstance(decade, float) and decade % 10 == 0:
        values = (decade, decade % 100)  # the 1980s are the 80s
    label = lead if lead in _DIRECTIONS else counted
    unscaled = number.values[0] if abs(factor) > 1 else None
    return Number(number.text, values, number.certainty, unit, label, unscaled, number.parts), end
