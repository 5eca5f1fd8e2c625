"""Takes a run id up: new, resumed, overwritten, or found complete."""

import datetime
import json
import logging
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import PackageNotFoundError, version
from math import ceil
from typing import Any

from pyspark.sql import DataFrame

from bertscore_udf.config import Config
from bertscore_udf.errors import InputError, cause_of
from bertscore_udf.metric.recipe import Recipe
from bertscore_udf.metric.signature import differences, recipe_parts
from bertscore_udf.record import COMPLETE, DELETING, FAILED, RUNNING, RunRecord, now
from bertscore_udf.stages.intake import Intake
from bertscore_udf.storage.delta import Tables
from bertscore_udf.storage.runs import Runs
from bertscore_udf.storage.schemas import Table
from bertscore_udf.version import __version__

log = logging.getLogger(__name__)

_LIBRARIES = ("torch", "transformers", "tokenizers", "pandas", "pyarrow", "delta-spark")
# Beside the recipe and the input, these decide what a run's tables hold.
_LASTING = (
    *("series", "dimensions", "keep_text", "idf_from", "baseline", "like", "threshold"),
    *("lexical", "fact_checks", "required_terms", "banned_terms"),
)


class Claim:
    """One process's hold on a run. Stages note what they learn, and `save` commits it."""

    def __init__(self, tables: Tables, config: Config, record: RunRecord, replaces: bool) -> None:
        self.tables, self.runs, self.config, self.record = tables, Runs(tables), config, record
        self.replaces = replaces  # an earlier attempt may have left rows

    def note(self, **fields: Any) -> None:
        self.record = self.record.changed(**fields)

    def save(self, **fields: Any) -> None:
        self.runs.require_owner(self.record)
        self.note(**fields)
        self.runs.save(self.record)

    def read(self, table: Table) -> DataFrame:
        return self.tables.read(table, run_id=self.record.run_id, generation=self.record.generation)

    def write(self, table: Table, frame: DataFrame, slow: bool = False, **keys: int) -> None:
        self.runs.require_owner(self.record)
        self.tables.replace(table, frame, slow, run_id=self.record.run_id, **keys)

    @contextmanager
    def stage(self, name: str, what: str) -> Iterator[None]:
        log.debug("%s: started", name)
        start = time.perf_counter()
        yield
        seconds = time.perf_counter() - start
        self.note(timings={**self.record.timings, name: seconds})
        log.info("%s: %s in %.1f s", name, what, seconds)


@contextmanager
def claim_run(tables: Tables, config: Config, recipe: Recipe, intake: Intake) -> Iterator[Claim]:
    date = config.date or datetime.date.today()
    run_id, runs = config.run_id or f"{config.series}-{date}", Runs(tables)
    tables.prepare()
    with tables.locks.run(run_id):
        earlier = runs.find(run_id)
        record = _new_record(run_id, date, config, recipe, intake, tables)
        if earlier and earlier.state != DELETING and not config.overwrite:
            _require_same(earlier, config, recipe, intake)
            if earlier.state == COMPLETE:
                log.info('The run "%s" is complete already: nothing is scored', run_id)
                yield Claim(tables, config, earlier, replaces=False)
                return
            kept = ("generation", "date", "started_at", "parts")
            record = record.changed(**{name: getattr(earlier, name) for name in kept})
        # First of all: an overwritten run must leave `complete` before any row is replaced.
        runs.save(record)
        claim = Claim(tables, config, record, replaces=earlier is not None)
        try:
            yield claim
        except Exception as error:
            if claim.record.state != COMPLETE:
                with suppress(Exception):  # Spark may be gone, or the run another's by now
                    claim.save(state=FAILED, error=cause_of(error))
            raise


def _require_same(earlier: RunRecord, config: Config, recipe: Recipe, intake: Intake) -> None:
    before = earlier.config
    changed = differences(recipe_parts(recipe), recipe_parts(earlier.scorer_recipe))
    changed += [key for key in _LASTING if getattr(config, key) != getattr(before, key)]
    changed += ["date"] * (config.date not in (None, earlier.date))
    if changed or intake.survey.fingerprint != earlier.input_fingerprint:
        other = f"other settings: {', '.join(changed)}" if changed else "other input"
        raise InputError(
            f'The run "{earlier.run_id}" exists already, with {other}. '
            "Pass another --run-id, or --overwrite to replace it."
        )


def _new_record(
    run_id: str, date: datetime.date, config: Config, recipe: Recipe, intake: Intake, tables: Tables
) -> RunRecord:
    versions = {"bertscore-udf": __version__, "spark": tables.spark.version}
    for name in _LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return RunRecord(
        run_id=run_id,
        state=RUNNING,
        series=config.series,
        date=date,
        started_at=now(),
        generation=uuid.uuid4().hex[:16],
        owner=uuid.uuid4().hex[:16],
        input=config.need("input"),
        input_fingerprint=intake.survey.fingerprint,
        settings=json.dumps(config.given()),
        recipe=json.dumps(recipe.to_dict()),
        rows=intake.survey.rows,
        parts=ceil(intake.survey.rows / config.part_rows),
        malformed=intake.malformed,
        text_kept=config.keep_text,
        versions=versions,
        timings={"read": intake.seconds},
    )
