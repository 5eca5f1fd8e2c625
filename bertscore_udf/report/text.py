"""Numbers and users' text, made fit to show."""

import re

# Control characters drive a terminal, and direction overrides reorder what stands after them.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~#!$@]|(?<=\w):(?=\S)|(?<=www)\.", re.IGNORECASE)


def visible(text: object) -> str:
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text).replace("\r\n", "\n"))


def one_line(text: object, most: int = 10_000) -> str:
    line = " ".join(visible(text).split())
    return line if len(line) <= most else line[: most - 1] + "…"


def markdown_text(text: object) -> str:
    """Starts no markup, link, mention or table cell."""
    return _MARKDOWN.sub(
        lambda m: f"\\{m[0]}\u200b" if m[0] in "@#" else f"\\{m[0]}", one_line(text)
    )


def number(value: float | None, signed: bool = False) -> str:
    if value is None or value != value:
        return "–"
    return f"{round(value, 3) + 0.0:{'+' if signed else ''}.3f}"


def interval(bounds: tuple[float, float] | None, signed: bool = False) -> str:
    return " to ".join(number(bound, signed) for bound in bounds) if bounds else ""


def percent(share: float | None) -> str:
    return "–" if share is None else "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"
