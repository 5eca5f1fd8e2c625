"""Bytes to lines of text: UTF-8, UTF-16, UTF-32 or Windows-1252, and a refusal for the rest."""

import codecs
import re
from collections.abc import Iterable, Iterator

import charset_normalizer

from bertscore_udf.errors import InputError

BAD_BYTES = "it holds bytes that are not valid in the file's encoding"
_UNDECODED = re.compile("[\udc80-\udcff]")
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# What text in another code page looks like when read as Windows-1252.
_NOT_WESTERN = re.compile(r"[À-ÿ]{4}|[^\x00-\x7f]{6}|[a-z][‚ƒ†‡ˆ‰ŠŒŽŸ¤¢£¡³¹¿ÕÐ][a-z]|\ufffd")
_DECODED = re.compile("[^\x00-\x7f\udc80-\udcff]")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)")


def detect_encoding(sample: bytes, name: str, given: str | None) -> str | None:
    """None stands for UTF-8, with Windows-1252 for each line that is not."""
    if given:
        try:
            return codecs.lookup(given).name
        except LookupError:
            raise InputError(f'"{given}" is no encoding that Python knows. Try utf-8.') from None
    for bom, encoding in _BOMS:
        if sample.startswith(bom):
            return encoding
    for encoding, high_bytes in (("utf-16-le", sample[1:8:2]), ("utf-16-be", sample[0:8:2])):
        if high_bytes == b"\0" * 4:
            return encoding
    text = sample.decode("utf-8", "surrogateescape")
    mostly_undecoded = len(_UNDECODED.findall(text)) > len(_DECODED.findall(text))
    lines = [_repair(line) for line in text.split("\n") if _UNDECODED.search(line)]
    if mostly_undecoded and sum(map(is_undecoded, lines)) > max(1, len(lines) // 5):
        guess = charset_normalizer.from_bytes(sample).best()
        perhaps = f" It may be {guess.encoding}." if guess else ""
        raise InputError(
            f"{name} is not UTF-8, UTF-16 or Windows-1252.{perhaps} "
            "Save it as UTF-8, or pass --encoding."
        )
    return None


def decode_lines(chunks: Iterable[bytes], encoding: str | None) -> Iterator[str]:
    """Lines with their endings. Bad bytes stay as surrogates, for `is_undecoded` to find."""
    wide = (encoding or "").startswith(("utf-16", "utf-32"))
    decoder = codecs.getincrementaldecoder(encoding or "utf-8")(
        "replace" if wide else "surrogateescape"
    )
    pending: list[str] = []
    for chunk in chunks:
        text = decoder.decode(chunk)
        # A CR at the very end may be half of a CRLF.
        end = max(text.rfind("\n"), text.rfind("\r", 0, len(text) - 1)) + 1
        if end:
            yield from _finish(_LINE.findall("".join(pending) + text[:end]), encoding)
            pending = []
        pending.append(text[end:])
    if rest := "".join(pending):
        yield from _finish(_LINE.findall(rest + "\n"), encoding)


def is_undecoded(text: str) -> bool:
    return not text.isascii() and _UNDECODED.search(text) is not None


def _finish(lines: list[str], encoding: str | None) -> Iterator[str]:
    for line in lines:
        # Files that were joined have a byte order mark in the middle too.
        yield (_repair(line) if not encoding and is_undecoded(line) else line).removeprefix(
            "\ufeff"
        )


def _repair(line: str) -> str:
    raw = line.encode("utf-8", "surrogateescape")
    try:
        return re.sub("[\ud800-\udfff]", "\ufffd", raw.decode("utf-8", "surrogatepass"))
    except UnicodeDecodeError:
        western = raw.decode("cp1252", "replace")
    is_mixed = len(_DECODED.findall(line)) > len(_UNDECODED.findall(line)) / 2
    return line if is_mixed or _NOT_WESTERN.search(western) else western
