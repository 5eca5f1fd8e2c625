"""The commands that turn scores into decisions: compare, gate, trend and calibrate."""

from typing import Any

import click

from bertscore_udf.cli import options, screens
from bertscore_udf.cli.console import GateFailed, show_json
from bertscore_udf.config import GateRules, load_config
from bertscore_udf.errors import InputError


@options.command("bertscore compare night-2 --against previous --output out/eval")
@options.run_argument
@options.output
@click.option("--against", help="A run, or `previous` (the default); with --by, one of its values.")
@click.option("--by", metavar="SLICE", help="Compare this slice's values within the run.")
@options.metric
def compare(run_id: str, output: str, as_json: bool, **flags: Any) -> None:
    """Compare two runs slice by slice, or the systems within one."""
    from bertscore_udf.results import open_run

    comparison = open_run(output, run_id).compare(**options.given(flags))
    (show_json if as_json else screens.show_comparison)(comparison)


@options.command("bertscore gate night-2 --against previous --output out/eval")
@options.run_argument
@options.output
@options.settings([name for name in GateRules.model_fields if name != "floors"], GateRules)
@click.option(
    "--config", "config_file", help="A config whose `gate` section replaces the run's own."
)
def gate(run_id: str, output: str, config_file: str | None, as_json: bool, **flags: Any) -> None:
    """Exit with 3 if a mean, a tail, or the empty or unscored rate got worse."""
    from bertscore_udf.results import open_run

    rules = load_config(config_file).gate
    decision = open_run(output, run_id).gate(
        **(rules.model_dump() if rules else {}) | options.given(flags)
    )
    (show_json if as_json else screens.show_decision)(decision)
    if decision.verdict == "fail":
        raise GateFailed


@options.command("bertscore trend --series support --output out/eval")
@click.argument("run_id", metavar="[RUN]", required=False)
@options.output
@click.option("--series", help="Default: that of RUN, or of the latest run.")
@click.option("--last", type=click.IntRange(1), help="How many runs to show. Default: 30.")
@options.metric
@options.settings(["min_effect"], GateRules)
def trend(run_id: str | None, output: str, series: str | None, as_json: bool, **flags: Any) -> None:
    """Show a series' slices over time, and find a slow slide."""
    from bertscore_udf.record import COMPLETE
    from bertscore_udf.results.run import Run, open_tables
    from bertscore_udf.tables.runs import Runs

    tables = open_tables(output)
    runs = [Runs(tables).complete(run_id)] if run_id else Runs(tables).all()
    if not (
        runs := [run for run in runs if run.state == COMPLETE and series in (None, run.series)]
    ):
        of = f' of the series "{series}"' if series else ""
        raise InputError(
            f"{tables.home} has no complete run{of}. `bertscore runs` lists what it has."
        )
    (show_json if as_json else screens.show_trend)(
        Run(tables, runs[-1]).trend(**options.given(flags))
    )


@options.command("bertscore calibrate night-2 --labels review.xlsx --output out/eval")
@options.run_argument
@options.output
@click.option("--labels", required=True, help="A file or table of ids and accept/reject labels.")
@click.option("--label-column", help="Default: label.")
@click.option("--id-column", help="Default: id.")
@click.option("--false-accept-cost", type=float, help="A false reject costs 1. Default: 1.")
@options.metric
def calibrate(run_id: str, output: str, as_json: bool, **flags: Any) -> None:
    """Measure each metric against people's labels, and store a threshold."""
    from bertscore_udf.results import open_run

    found = open_run(output, run_id).calibrate(**options.given(flags))
    (show_json if as_json else screens.show_calibration)(found)


COMMANDS = [compare, gate, trend, calibrate]
