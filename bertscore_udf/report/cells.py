"""A result as a notebook cell shows it."""

from html import escape
from typing import Any

from bertscore_udf.display import Displayed, as_html
from bertscore_udf.report.templating import render

_LINE_PIXELS, _MOST_PIXELS = 52, 760


@as_html.register(Displayed)
def render_cell(result: Any) -> str:
    kind = type(result).__name__.lower()
    if kind == "why":
        lines = 2 + 9 * bool(result.causes or result.evidence) + len(result.notes)
    elif kind == "verdict":
        lines = 2 + min(6, len(result.regressions) + len(result.suspects)) // 2
    else:
        lines = 1 + len(result.slices)
    page = render("cell.html", kind=kind, result=result)
    return in_frame(page, kind.capitalize(), min(_MOST_PIXELS, 110 + _LINE_PIXELS * lines))


def in_frame(page: str, title: str, pixels: int) -> str:
    """So that the page's styles and the notebook's leave each other alone."""
    style = f"width:100%;height:{pixels}px;border:0"
    return f'<iframe title="{title}" srcdoc="{escape(page)}" style="{style}"></iframe>'
