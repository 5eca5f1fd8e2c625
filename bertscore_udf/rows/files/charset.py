"""Which encoding a file is in."""

import codecs

from charset_normalizer import from_bytes

from bertscore_udf.errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "utf_16_le", "utf_16_be", "cp1252"]
_MOST_GARBLED = 0.2  # charset_normalizer's own limit, which suits a code page but not UTF-8 logs


def encoding_of(sample: bytes, name: str, given: str | None) -> str:
    if given:
        try:
            return codecs.lookup(given).name
        except LookupError:
            raise InputError(f'"{given}" is no encoding that Python knows. Try utf-8.') from None
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    best = min(matches, key=lambda each: each.encoding != "utf_8" or 0 in sample[:4], default=None)
    if best is None or not (best.bom or best.encoding == "utf_8" or best.chaos < _MOST_GARBLED):
        raise InputError(
            f"{name} is not UTF-8, UTF-16 or Windows-1252. Save it as UTF-8, or pass --encoding."
        )
    return codecs.lookup(best.encoding).name
