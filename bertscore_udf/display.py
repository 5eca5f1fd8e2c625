"""Lets a result show itself in a notebook, as a cell's last line or through `print`."""

from functools import singledispatch


@singledispatch
def as_html(result: object) -> str | None:
    """`report` registers the pages. For None, a notebook shows the plain text."""
    return None


@singledispatch
def as_text(result: object) -> str:
    """Likewise, its screens."""
    return repr(result)


class Displayed:
    def _repr_html_(self) -> str | None:
        return as_html(self)

    def __str__(self) -> str:
        return as_text(self)
