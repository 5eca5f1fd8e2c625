"""Small rules for single cells."""

import re
from decimal import Decimal

_ASCII_SPACE = " \t\n\x0b\f\r"
_NUMBER = re.compile(r"[-+]?([0-9]{1,100}\.?[0-9]*|\.[0-9]+)([eE](-[0-9]+|\+?[0-9]{1,2}))?")
_TRUTH_VALUES = {"true": 1.0, "false": 0.0}
_NO_VALUE = {"", "null", "none", "nan", "na", "n/a", "<na>"}
_SCIENTIFIC = re.compile(r"-?\d(\.\d{1,17}[eE]\+?|[eE]\+)[01]?\d", re.ASCII)
_WHOLE_NUMBER = re.compile(r"^(-?\d+)\.0+$", re.ASCII)
# By the references' characters, so that a row keeps its class when the model changes.
_LENGTH_CLASSES = {100: "under 100", 300: "100 to 299", 1_000: "300 to 999"}


def slice_value(text: str | None) -> str | None:
    """Without any white space around it, and None if it is blank."""
    return (text or "").strip() or None


def hashed_value(text: str | None) -> str | None:
    """A slice value or a question as it goes into stored hashes: a no-break space is kept."""
    return (text or "").strip(_ASCII_SPACE) or None


def length_class(characters: int) -> str:
    shorter = (name for bound, name in _LENGTH_CLASSES.items() if characters < bound)
    return next(shorter, "1,000 or more")


def signal_number(text: str | None) -> float | None:
    """true and false are 1 and 0."""
    bare = (text or "").strip(_ASCII_SPACE)
    return float(bare) if _NUMBER.fullmatch(bare) else _TRUTH_VALUES.get(bare.lower())


def means_no_value(text: str | None) -> bool:
    return (text or "").strip().lower() in _NO_VALUE


def tidy_key(key: str | None) -> str | None:
    """A whole number may have been stored as a float or a decimal: 7.0, 7.00 or 1.0E7."""
    bare = (key or "").strip(" ")
    if _SCIENTIFIC.fullmatch(bare):
        bare = f"{Decimal(bare):.17f}"
    return _WHOLE_NUMBER.sub(r"\1", bare) or None
