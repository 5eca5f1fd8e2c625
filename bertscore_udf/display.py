"""Lets a result show itself as a notebook cell's last line."""

from functools import singledispatch


@singledispatch
def as_html(result: object) -> str | None:
    """`report` registers the pages. For None, a notebook shows the plain text."""
    return None


class Displayed:
    def _repr_html_(self) -> str | None:
        return as_html(self)
