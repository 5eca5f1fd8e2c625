"""Escapes text for a spreadsheet cell, and undoes the escape when an id is read back."""

import re

CELL_CHARACTERS = 32_000  # a spreadsheet's cell holds 32,767
_CONTROLS = [*range(9), 11, 12, *range(14, 32), *range(0x7F, 0xA0)]
# These would cut a cell short or drive a terminal. Unicode has pictures for most.
_PICTURES = {code: chr(0x2400 + code) if code < 32 else "\ufffd" for code in _CONTROLS}
_FORMULA = re.compile(r"\s*[=+\-@']|[\t\r]")


def as_in_a_sheet(text: str) -> str:
    return text.translate(_PICTURES)


def csv_cell(text: str) -> str:
    text = as_in_a_sheet(text)
    return "'" + text if _FORMULA.match(text) else text


def without_added_apostrophe(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell
