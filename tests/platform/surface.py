"""All that a program can depend on, as sorted lines. Run it at a release to write surface-N.txt."""

import dataclasses
import inspect
import pkgutil
from importlib import import_module

import click

import bertscore_udf
from bertscore_udf import compat, mlflow, notebook
from bertscore_udf.cli import bertscore
from bertscore_udf.config import Config, GateRules

# What the commands print with --json, and what a run's methods return.
RESULTS = """Calibration Change Comparison Decision Explanation Finding Floor Night Preview
RunRecord Side SliceTrend SliceView Split Trend Word Worsening""".split()  # noqa: SIM905
SCORES = ("precision", "recall", "f1")


def internal_objects():
    for found in pkgutil.walk_packages(bertscore_udf.__path__, "bertscore_udf."):
        if not found.name.endswith("__main__"):
            yield from vars(import_module(found.name)).items()


def function_lines(name, function):
    yield f"name {name}"
    for at, each in enumerate(inspect.signature(function).parameters.values()):
        place = at if each.kind == each.POSITIONAL_OR_KEYWORD else each.kind.name.lower()
        default = "" if each.default is each.empty else f" = {each.default!r}"
        yield f"argument {name}({each.name}{default}) {place}"


def class_lines(name, kind):
    yield f"name {name}"
    for member, value in vars(kind).items():
        if inspect.isfunction(value) and (member == "__init__" or member[0] != "_"):
            yield from function_lines(f"{name}.{member}", value)
        elif member[0] != "_":
            yield f"name {name}.{member}"


def command_lines(name, command):
    yield f"command {name}"
    for at, each in enumerate(command.params):
        if isinstance(each, click.Argument):
            yield f"command {name} argument {at} required={each.required}"
            continue
        default = each.default if isinstance(each.default, (str, int)) else None
        for flag in (*each.opts, *each.secondary_opts):
            yield f"flag {name} {flag} = {default!r} required={each.required} many={each.multiple}"
        takes_any_metric = each.name == "metric" and each.type is click.STRING
        for choice in SCORES if takes_any_metric else getattr(each.type, "choices", ()):
            yield f"flag {name} {each.opts[0]} {choice}"
    for child, own in getattr(command, "commands", {}).items():
        yield from command_lines(f"{name} {child}", own)


def surface():
    from bertscore_udf.results import Run

    lines = [*command_lines("bertscore", bertscore), *class_lines("Run", Run)]
    lines = [line for line in lines if "Run.__init__" not in line]
    for module in (bertscore_udf, compat, mlflow, notebook):
        for name in module.__all__:
            value, full = getattr(module, name), f"{module.__name__}.{name}"
            describe = class_lines if inspect.isclass(value) else function_lines
            lines += describe(full, value) if callable(value) else [f"name {full}"]
    for prefix, section in (("", Config), ("gate.", GateRules)):
        lines += [
            f"key {prefix}{k} = {field.default!r}" for k, field in section.model_fields.items()
        ]
    for name, value in internal_objects():
        if type(value).__name__ == "Table":
            lines += [f"column {value.name}.{c} {about[0]}" for c, about in value.columns.items()]
        elif name == "ADDED_COLUMNS":
            lines += [f"column score_pairs.{column}" for column in value]
        elif name in RESULTS and dataclasses.is_dataclass(value):
            lines += [f"field {name}.{field.name}" for field in dataclasses.fields(value)]
        elif name in RESULTS:
            lines += [f"field {name}.{field}" for field in getattr(value, "model_fields", ())]
    return sorted(set(lines))


if __name__ == "__main__":
    print("\n".join(surface()))
