"""Flags, made from the settings, so that each flag is a config key and the two cannot drift."""

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any, Literal, get_args, get_origin

import click

from bertscore_udf.cli.console import cli_logging
from bertscore_udf.config import Config, InputSettings, Settings, load_config
from bertscore_udf.store.files import fetch_config

Decorator = Callable[[Callable[..., Any]], Any]

READING = (*(name for name in InputSettings.model_fields if name != "sample"), "date")
ENCODER = ("model", "revision", "layer", "trust_remote_code", "long_text")

config_file = click.argument("config_file", metavar="[CONFIG.yaml]", required=False)
metric = click.option("--metric", help="correct, f1, precision, recall, or any signal or flag.")
only = click.option("--only", metavar="COLUMN=VALUE", help="One team's rows, and no others.")
run_argument = click.argument("run_id", metavar="RUN")
output = click.option("--output", required=True, metavar="DIR|SCHEMA", help="Where the tables are.")


def command(example: str, group: Any = click) -> Decorator:
    """A command with an example in its help, and with --json and --verbose."""

    def decorate(function: Callable[..., None]) -> click.Command:
        @functools.wraps(function)
        def call(verbose: bool, **arguments: Any) -> None:
            with cli_logging(verbose):
                function(**arguments)

        name = function.__name__.rstrip("_").replace("_", "-")
        made: click.Command = group.command(name, epilog=f"\b\nExample:\n  {example}")(call)
        if "as_json" in inspect.signature(function).parameters:
            made.params.append(
                click.Option(["--json", "as_json"], is_flag=True, help="Print JSON.")
            )
        made.params.append(
            click.Option(["--verbose"], is_flag=True, help="Show Spark's logs, and traces.")
        )
        return made

    return decorate


def settings(
    names: Iterable[str], section: type[Settings] = Config, hidden: bool = False
) -> Decorator:
    def decorate(function: Callable[..., Any]) -> Any:
        for name in reversed(list(names)):
            function = _option(name, section.model_fields[name], hidden)(function)
        return function

    return decorate


def given(flags: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None and value != ()}


def config(file: str | None, flags: dict[str, Any]) -> Config:
    return load_config(fetch_config(file), given(flags))


def _option(name: str, field: Any, hidden: bool) -> Decorator:
    flag, kind, text = "--" + name.replace("_", "-"), field.annotation, field.description
    option = functools.partial(click.option, hidden=hidden)
    if kind is bool or name == "gate":
        on = " Default: on." if field.default else ""
        return option(f"{flag}/--no-{flag[2:]}", default=None, help=text + on)
    if field.default not in (None, ()):
        text += f" Default: {field.default}."
    if choices := next(
        (get_args(part) for part in (kind, *get_args(kind)) if get_origin(part) is Literal), ()
    ):
        return option(flag, type=click.Choice(choices), multiple=field.default == (), help=text)
    number = next((part for part in (int, float) if part in (kind, *get_args(kind))), str)
    metavar = "YYYY-MM-DD" if name == "date" else None
    return option(flag, type=number, multiple=field.default == (), metavar=metavar, help=text)
