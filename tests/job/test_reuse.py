"""What one night saves the next, and what an update leaves alone."""

import pytest
from deltalake import DeltaTable

from bertscore_udf.metric.columns import SCORES
from tests.support import make_rows, read_table

pytestmark = pytest.mark.ci
ROWS = make_rows(40)


def test_a_night_reuses_the_last_complete_one_by_content(job, cli):
    def night(day, rows, **more):
        return job(rows, run_id=str(day), date=f"2031-01-0{day}", keep_text=False, **more)

    assert night(1, ROWS).record.counts["reused"] == 0
    tonight = [row | {"id": f"x{at}"} for at, row in enumerate(ROWS[:30] + make_rows(5, 1) * 2)]
    second = night(2, tonight)
    fresh = night(3, tonight, reuse=False)
    assert (second.record.counts["reused"], "reused" in fresh.record.counts) == (35, False)
    found, wanted = (read_table(job.output, "scores", each)[list(SCORES)] for each in "23")
    assert found.to_numpy() == pytest.approx(wanted.to_numpy(), abs=1e-5)
    assert "matches" not in second.scores.columns
    assert night(1, ROWS, overwrite=True).record.counts["reused"] == 0
    cli("runs", "delete", "3", "--output", job.output)
    assert night(4, ROWS).record.counts["reused"] == 30


def test_late_rows_rewrite_no_stored_file(job):
    def files():
        return {
            f
            for name in ("pairs", "scores")
            for f in DeltaTable(f"{job.output}/{name}").file_uris()
        }

    first = job(ROWS[:35], idf=False, slice="department").record
    before = files()
    updated = job(ROWS[35:], update=True).record
    assert before < files()
    assert len(files() - before) == 2
    assert updated.version != first.version
    for table, rows in (("pairs", 40), ("scores", 40), ("slices", 4), ("runs", 1)):
        assert read_table(job.output, table)["generation"].tolist() == [first.generation] * rows
    assert read_table(job.output, "slices")["rows"].max() == 40
