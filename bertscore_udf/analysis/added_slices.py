"""`slices --add`: slices a complete run by its kept columns, without scoring it again."""

from collections.abc import Iterable

from bertscore_udf.analysis.slicing import group_column
from bertscore_udf.analysis.stored_run import StoredRun
from bertscore_udf.errors import InputError, listing
from bertscore_udf.rows.profile import require_few_slices
from bertscore_udf.store.schemas import SLICES


def add_slices(run: StoredRun, slices: Iterable[str]) -> None:
    dimensions = [
        tuple(dict.fromkeys(name.strip() for name in cross.split(","))) for cross in slices
    ]
    for name in (name for names in dimensions for name in names):
        if not run.record.can_slice_by([name]):
            kept = listing(run.config.kept_columns) or "none"
            raise InputError(
                f'The run did not keep "{name}". It kept: {kept}. '
                "Pass --keep-column to the runs to come."
            )
    if not (new := [names for names in dimensions if names not in run.record.dimensions]):
        return
    run.tables.writer.prepare()
    with run.tables.locks.run(run.record.run_id):
        record = run.runs.complete(run.record.run_id)
        if record.pending:
            raise InputError(f'"{record.run_id}" is being replaced. Finish that first.')
        record = record.changed(added_slices=[*record.added_slices, *map(",".join, new)])
        wider = run.sibling(record)
        for names in new:
            require_few_slices(wider.scores(), {name: group_column(name) for name in names})
        rows = [row | {"generation": record.generation} for row in wider.summarise(record)]
        run.tables.writer.replace(SLICES, rows, run_id=record.run_id)
        run.runs.save(record)  # last: until then the new rows of `slices` are merely unused
