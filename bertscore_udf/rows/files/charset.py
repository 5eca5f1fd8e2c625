"""Detects the encoding of a file from a sample of its start."""

import codecs
import io
from itertools import islice

import chardet

from bertscore_udf.errors import InputError

SAMPLE_BYTES = 256 * 1024  # a shorter sample is a whole file, or ends with a whole line
_WESTERN = "cp1252"
_WINDOWS = [f"cp{number}" for number in range(1250, 1259)]
# What spreadsheets and databases export. With rarer ones, chardet reads "5 €" as DOS Hebrew.
_CANDIDATES = (
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *_WINDOWS,
    *("cp874", "cp932", "cp949", "cp950", "gb18030", "euc-jp"),
    *("cp850", "cp852", "cp866", "iso8859-2", "iso8859-5", "koi8-r", "mac-roman"),
)
# How far chardet's confidence in its best guess is above its confidence in Windows-1252.
# English with a few accents gives leads of up to 0.02, three rows of Polish about 0.1.
_NEGLIGIBLE_LEAD = 0.025
_CLEAR_LEAD = 0.06
# English cells beside Turkish ones shrink the lead, so this confidence is enough by itself.
# That holds only for Windows code pages: English alone also scores high as a DOS or Mac one.
_HIGH_CONFIDENCE = 0.3
_MAX_TELLING_LINES = 1_000
_BYTE_ORDER_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def encoding_of(sample: bytes, name: str, given: str | None) -> str:
    """Python's name for the encoding. Refuses a sample whose encoding is unclear."""
    if given:
        try:
            return codecs.lookup(given).name
        except LookupError:
            raise InputError(f'"{given}" is no encoding that Python knows. Try utf-8.') from None
    if _is_utf8(sample):
        return "utf-8"
    guesses = chardet.detect_all(
        _telling_part(sample),
        ignore_threshold=True,
        include_encodings=_CANDIDATES,
        no_match_encoding=None,
        compat_names=False,
    )
    best, confidence = guesses[0]["encoding"], guesses[0]["confidence"]
    confidences = {guess["encoding"]: guess["confidence"] for guess in guesses}
    lead = confidence - confidences.get(_WESTERN, 0)
    is_confident = confidence >= _HIGH_CONFIDENCE and best in _WINDOWS
    if best and (is_confident or lead >= _CLEAR_LEAD):
        return codecs.lookup(best).name
    if _WESTERN in confidences and lead < _NEGLIGIBLE_LEAD:
        return _WESTERN
    raise InputError(
        f"{name} is not UTF-8, and its encoding is unclear. Save it as UTF-8, or pass "
        "--encoding, such as cp1252 for Western European or cp1250 for Polish."
    )


def _is_utf8(sample: bytes) -> bool:
    """True for ASCII too, and for UTF-8 that is cut short or has a few damaged bytes.

    chardet is not asked, because it rules out UTF-8 for one damaged byte, takes control
    characters for binary data, and believes a `<meta charset>` that an answer only quotes.
    """
    if sample.startswith(_BYTE_ORDER_MARKS) or b"\0" in sample[:4]:  # UTF-16 or UTF-32
        return False
    if sample.isascii() or sample.startswith(codecs.BOM_UTF8):
        return True
    is_complete = len(sample) < SAMPLE_BYTES  # If not, the last character may be cut in two.
    text, bytes_read = codecs.utf_8_decode(sample, "ignore", is_complete)
    damaged_bytes = bytes_read - len(text.encode())
    non_ascii_characters = len(text) - len(text.encode("ascii", "ignore"))
    return damaged_bytes <= non_ascii_characters


def _telling_part(sample: bytes) -> bytes:
    """The lines that are not ASCII. English rows would outweigh the others in chardet's score."""
    if sample.startswith(_BYTE_ORDER_MARKS) or b"\0" in sample:  # UTF-16 cannot be split as bytes
        return sample
    lines = (line for line in io.BytesIO(sample) if not line.isascii())
    # The line feed keeps chardet from taking a first id such as "ID3" for a file's signature.
    return b"\n" + b"".join(islice(lines, _MAX_TELLING_LINES))
