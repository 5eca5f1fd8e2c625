"""The commands that turn scores into decisions: compare, gate, accept and trend."""

from typing import Any

import click

from bertscore_udf.cli import options
from bertscore_udf.cli.console import GateFailed, show_json
from bertscore_udf.config import GateRules
from bertscore_udf.errors import InputError
from bertscore_udf.report.screens import decisions as decision_screens
from bertscore_udf.report.screens.console import show


@options.command("bertscore compare night-2 --against previous --output out/eval")
@options.run_argument
@options.output
@click.option(
    "--against", help="A run, `previous` (the default) or `accepted`; with --by, a value."
)
@click.option("--by", metavar="SLICE", help="Compare this slice's values within the run.")
@options.metric
def compare(run_id: str, output: str, as_json: bool, **flags: Any) -> None:
    """Compare two runs slice by slice, or the systems within one."""
    from bertscore_udf.runs import open_run

    comparison = open_run(output, run_id).compare(**options.given(flags))
    (show_json if as_json else decision_screens.show_comparison)(comparison)


@options.command("bertscore gate night-2 --output out/eval")
@options.run_argument
@options.output
@options.settings([name for name in GateRules.model_fields if name != "floors"], GateRules)
@click.option(
    "--config", "config_file", help="A config whose `gate` section replaces the run's own."
)
@options.settings(["notify"])
def gate(
    run_id: str,
    output: str,
    config_file: str | None,
    notify: tuple[str, ...],
    as_json: bool,
    **flags: Any,
) -> None:
    """Exit with 3 if scores, failure rates or volume got worse. The verdict is stored."""
    from bertscore_udf.report.alerts.errors import ErrorAlerts
    from bertscore_udf.runs import open_run

    config = options.config(config_file, {})
    urls, rules = notify or config.notify, config.gate.model_dump() if config.gate else {}
    with ErrorAlerts(urls, output, None, run_id):
        run = open_run(output, run_id)
        verdict = run.gate(**rules | options.given(flags))
    run.notify(*urls)
    (show_json if as_json else decision_screens.show_verdict)(verdict)
    if verdict.verdict == "fail":
        raise GateFailed


@options.command("bertscore accept night-2 --output out/eval")
@options.run_argument
@options.output
@click.option("--only", metavar="COLUMN=VALUE", help="One failing slice. The others stay open.")
def accept(run_id: str, output: str, only: str | None) -> None:
    """Say that a run's change was meant. Later runs are compared with it."""
    from bertscore_udf.runs import open_run

    open_run(output, run_id).accept(only)
    show(f"Accepted {f'{only} in ' if only else ''}{run_id}. Later runs are compared with it.")


@options.command("bertscore trend --series support --output out/eval")
@click.argument("run_id", metavar="[RUN]", required=False)
@options.output
@click.option("--series", help="Default: that of RUN, or of the latest run.")
@click.option("--last", type=click.IntRange(1), help="How many runs to show. Default: 30.")
@options.metric
@options.settings(["min_effect"], GateRules)
def trend(run_id: str | None, output: str, series: str | None, as_json: bool, **flags: Any) -> None:
    """Show a series' slices over time, and find a slow slide."""
    from bertscore_udf.runs import Run
    from bertscore_udf.store.record import COMPLETE
    from bertscore_udf.store.runs import Runs
    from bertscore_udf.store.tables import Tables

    tables = Tables(None, output)
    runs = [Runs(tables).complete(run_id)] if run_id else Runs(tables).all()
    if not (
        runs := [run for run in runs if run.state == COMPLETE and series in (None, run.series)]
    ):
        of = f' of the series "{series}"' if series else ""
        raise InputError(
            f"{tables.home} has no complete run{of}. `bertscore runs` lists what it has."
        )
    (show_json if as_json else decision_screens.show_trend)(
        Run(tables, runs[-1]).trend(**options.given(flags))
    )


COMMANDS = [compare, gate, accept, trend]
