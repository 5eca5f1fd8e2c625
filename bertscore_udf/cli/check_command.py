"""`bertscore check`."""

from typing import Any

import click

from bertscore_udf.cli import options
from bertscore_udf.cli.console import GateFailed, show_json
from bertscore_udf.config import GateRules, InputSettings, ScorerOptions, SignalSettings
from bertscore_udf.report.screens.decisions import show_check
from bertscore_udf.report.screens.progress import row_progress

# `check` takes these so that the nightly job's flags can be passed on. Most are ignored.
_OF_RUN = (
    *("where", "query", "sample", "time_column", "time_format", "timezone", "duplicates"),
    *("date", "like", "idf_from", "threshold", "judge"),
)
_SECTIONS = InputSettings.model_fields | ScorerOptions.model_fields | SignalSettings.model_fields


@options.command("bertscore check new.jsonl --against old.jsonl --slice department")
@click.argument("new")
@click.option("--against", required=True, metavar="OLD", help="The file of earlier answers.")
@click.option("--summary", metavar="FILE", help="Write Markdown for a pull request.")
@click.option("--junit", metavar="FILE", help="Write JUnit XML.")
@click.option("--report", metavar="FILE", help="Write a page with the rows that fell.")
@click.option("--config", metavar="FILE", help="A YAML file of these settings. Flags win.")
@options.settings([name for name in _SECTIONS if name not in ("input", *_OF_RUN)])
@options.settings(["device", "max_unscored"])
@options.settings(
    [name for name in GateRules.model_fields if name not in ("against", "floors")], GateRules
)
@options.settings(_OF_RUN, hidden=True)
def check(new: str, against: str, as_json: bool, **flags: Any) -> None:
    """Gate one file of answers against another, with no Spark or Java. Exits with 3 if worse."""
    from bertscore_udf.commands.check.command import check

    with row_progress() as progress:
        result = check(new, against, progress=progress, **options.given(flags))
    (show_json if as_json else show_check)(result)
    if not result:
        raise GateFailed
