"""What a sheet does to a text so that it stays text, and how an id is known again after it."""

import re

CELL_CHARACTERS = 32_000  # a spreadsheet's cell holds 32,767
_CONTROLS = [*range(9), 11, 12, *range(14, 32), *range(0x7F, 0xA0)]
# These would cut a cell short or drive a terminal. Unicode has pictures for most.
CONTROLS = "".join(map(chr, _CONTROLS))
PICTURES = "".join(chr(0x2400 + code) if code < 32 else "\ufffd" for code in _CONTROLS)
_FORMULA = re.compile(r"\s*[=+\-@']|[\t\r]")
APOSTROPHE = r"^'(?=\s*[=+\-@']|[\t\r])"  # the one that `csv_cell` adds


def csv_cell(text: str) -> str:
    text = text.translate(str.maketrans(CONTROLS, PICTURES))
    return "'" + text if _FORMULA.match(text) else text
