"""Spark's `xxhash64` and `to_json`, bit for bit, since stored ids and draws were made with them."""

import hashlib
import json
import re
from decimal import Decimal

from xxhash import xxh64_intdigest

_SPARK_SEED = 42
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_ESCAPE = re.compile(r"\\(?:u00..|.)")


def short_hash(text: str | None) -> str | None:
    return None if text is None else hashlib.sha256(text.encode()).hexdigest()[:16]


def xxhash64(*values: str | int | None) -> int:
    """Of texts and 32-bit numbers. The result is signed."""
    result = _SPARK_SEED
    for value in values:
        if value is not None:
            data = value.encode() if isinstance(value, str) else value.to_bytes(4, "little")
            result = xxh64_intdigest(data, result)
    return result - 2**64 if result >= 2**63 else result


def uniform(*values: str | int | None, bits: int = 52) -> float:
    """A number from 0 to 1 that looks random, and is always the same for these values."""
    return xxhash64(*values) % 2**bits / 2**bits


def to_json(value: object) -> str:
    """Takes no floats: see `float_to_json`."""
    text = _encode(value)
    if "\\u00" not in text:
        return text
    # Spark writes the hexadecimal digits of a control character in upper case.
    return _ESCAPE.sub(lambda escape: escape[0][:2] + escape[0][2:].upper(), text)


def float_to_json(number: float) -> str:
    """As Java writes it, such as 0.25 or 1.0E-5."""
    if number == 0 or 1e-3 <= abs(number) < 1e7:
        return repr(number)
    digits, _, exponent = f"{Decimal(repr(number)).normalize():E}".partition("E")
    return f"{digits if '.' in digits else digits + '.0'}E{int(exponent)}"
