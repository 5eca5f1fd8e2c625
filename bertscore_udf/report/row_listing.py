"""`rows`: a slice's, a flag's or a status's rows, with their texts."""

from collections.abc import Sequence

import pandas as pd
from pyspark.sql import functions as F

from bertscore_udf.analysis.only import is_of, require_rows, value_of
from bertscore_udf.analysis.selection import is_flagged
from bertscore_udf.analysis.stored_run import StoredRun
from bertscore_udf.config import CORRECT
from bertscore_udf.errors import InputError, listing, warn
from bertscore_udf.labels.sheet_text import CELL_CHARACTERS
from bertscore_udf.metric.claims.findings import claim_findings
from bertscore_udf.metric.statuses import STATUSES
from bertscore_udf.stats.slices import Only
from bertscore_udf.store.schemas import PAIRS, SCORES

MOST_ROWS = 100_000


def find_rows(
    run: StoredRun, only: Sequence[str], flag: str | None, status: str | None, limit: int | None
) -> pd.DataFrame:
    record, rows = run.record, run.read(SCORES)
    flags = ["any", *(name for name, each in record.measures.items() if each.kind == "flag")]
    for what, name, known in (("flag", flag, flags), ("status", status, STATUSES)):
        if name is not None and name not in known:
            raise InputError(f'There is no {what} "{name}". The run has: {listing(known)}.')
    for team in map(Only.parse, only):
        require_rows(team, record, run.read(SCORES))
        rows = rows.where(is_of(team))
    if flag:
        rows = rows.where(is_flagged() if flag == "any" else F.array_contains("flags", flag))
    rows = rows.where(F.col("status") == status) if status else rows
    if limit is None and (count := rows.count()) > MOST_ROWS:
        raise InputError(
            f"Those are {count:,} rows, and a sheet takes {MOST_ROWS:,}. Narrow them with --only, "
            "--flag or --status, or join `scores` to `pairs` in SQL."
        )
    columns = {
        "id": F.col("id"),
        CORRECT: F.col("signals")[CORRECT],
        "f1": F.col("f1"),
        "status": F.col("status"),
        "flags": F.array_join("flags", " "),
        "outcome": F.col("outcome"),
    }
    if record.text_kept:
        texts = run.read(PAIRS).select("id", "prompt", "candidate", "references", "problem")
        rows = rows.join(texts, "id", "left")
        shown = {"question": F.col("prompt"), "candidate": F.col("candidate")}
        shown |= {"reference": F.array_join("references", "\n\n"), "problem": F.col("problem")}
        shown |= {"reason": F.col("reason")}
        columns |= {name: text.substr(1, CELL_CHARACTERS) for name, text in shown.items()}
        columns |= {"evidence": F.col("checks")} if run.config.checks_claims else {}
    else:
        warn(f'The texts of "{record.run_id}" were not kept, so these are only ids and scores.')
    for name in dict.fromkeys([*record.slice_columns, *run.config.kept_columns]):
        columns[f"slice_{name}" if name.lower() in columns else name] = value_of(name)
    chosen = rows.orderBy(columns[CORRECT], "f1", "id").limit(limit or MOST_ROWS)
    table = pd.DataFrame(chosen.select(*columns.values()).collect(), columns=list(columns))
    if record.text_kept and run.config.checks_claims:
        table["evidence"] = ["\n\n".join(map(str, claim_findings(c))) for c in table["evidence"]]
    return table.astype({CORRECT: float, "f1": float})
