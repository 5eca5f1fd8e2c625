"""Writes docs/api.md from the docstrings of the public names."""

import inspect
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import bertscore_udf
from bertscore_udf import compat, mlflow, notebook
from bertscore_udf.runs import Run

PAGE = Path(__file__).parent.parent / "docs" / "api.md"
_HEAD = """# Python API

These names are kept from release to release. All other modules are internal.
`python scripts/api_page.py` writes this page from the docstrings.
"""


def page() -> str:
    sections = [_HEAD]
    for module in (bertscore_udf, compat, mlflow, notebook):
        sections.append(f"## {module.__name__}\n")
        for name in module.__all__:
            if callable(value := getattr(module, name)):
                sections += _entries(name, value)
        if module is bertscore_udf:
            sections += _entries("Run", Run)
    return "\n".join(sections)


def _entries(name: str, value: Any) -> Iterator[str]:
    is_made_by_users = value is not Run and not (
        inspect.isclass(value) and issubclass(value, Exception)
    )
    yield _entry(name, value, value if is_made_by_users else None)
    for member, own in vars(value).items() if inspect.isclass(value) else ():
        if not member.startswith("_"):
            yield _entry(f"{name}.{member}", own, own if callable(own) else None)


def _entry(name: str, value: Any, function: Callable[..., Any] | None) -> str:
    summary, _, arguments = (inspect.getdoc(value) or "").partition("\n\nArgs:\n")
    texts = dict(re.findall(r"^ {4}(\w+): (.*(?:\n {8}.*)*)", arguments, re.M))
    parameters = dict(inspect.signature(function).parameters) if function else {}
    parameters.pop("self", None)
    if not summary or list(texts) != list(parameters):
        raise ValueError(f"The docstring of {name} must describe: {', '.join(parameters) or 'it'}.")
    lines = [f"### {name}", "", summary, ""]
    if parameters:
        lines += ["| argument | default | |", "|---|---|---|"]
        for key, each in parameters.items():
            shown = f"**{key}" if each.kind == each.VAR_KEYWORD else key
            default = "" if each.default is each.empty else f"`{each.default!r}`"
            lines.append(f"| `{shown}` | {default} | {' '.join(texts[key].split())} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
