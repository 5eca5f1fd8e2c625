"""Late rows, overwrites and updates: the old run stays whole until the new one is complete."""

import errno
import shutil
from pathlib import Path

import pytest

from bertscore_udf import InputError, RunError, ScoreWarning, open_run
from bertscore_udf.report.files import write_text
from bertscore_udf.store import schemas
from bertscore_udf.store.tables import Tables
from bertscore_udf.store.writer import data_files
from bertscore_udf.store.writer.commits import Writer
from tests.support import make_rows, read_table

ROWS = make_rows(30)


class Killed(BaseException):
    """Nothing catches it, so the tables stay as a killed process leaves them."""


def kill_at_commit(monkeypatch, number):
    """Before that commit to any table, counted from 1."""
    commit, done = Writer.commit, []

    def counted(tables, table, write):
        done.append(table.name)
        if len(done) == number:
            raise Killed
        commit(tables, table, write)

    monkeypatch.setattr(Writer, "commit", counted)


def seen(output):
    """What a reader gets: the date, and the rows in each table."""
    run = open_run(output, "one")
    return (
        str(run.record.date),
        run.pairs.count(),
        run.scores.count(),
        [row["rows"] for row in run.slices.collect()],
    )


@pytest.mark.ci
@pytest.mark.parametrize(
    ("flag", "rows"), [("overwrite", 20), pytest.param("update", 35, marks=pytest.mark.release)]
)
def test_killed_before_any_commit_the_old_run_is_whole_and_the_same_command_finishes(
    job, monkeypatch, flag, rows
):
    job(ROWS, idf=False, date="2031-01-01")
    later, generations = make_rows(35)[15:], set()
    # Each try gets one commit further: runs, pairs, scores, slices, runs, and tidying up.
    for number in (2, 3, 3, 4, 5):
        with monkeypatch.context() as patch:
            kill_at_commit(patch, number)
            with pytest.raises(Killed):
                job(later, idf=False, **{flag: True})
        if (pending := open_run(job.output, "one").record.pending) is None:
            break
        generations.add(pending.generation)
        assert seen(job.output) == ("2031-01-01", 30, 30, [30])
    assert (pending, len(generations)) == (None, 1)
    assert seen(job.output) == ("2031-01-01", rows, rows, [rows])
    job(later, idf=False, **{flag: True})
    assert [
        len(read_table(job.output, name)) for name in ("pairs", "scores", "slices", "runs")
    ] == [rows, rows, 1, 1]


@pytest.mark.ci
def test_an_overwrite_that_fails_leaves_the_run_and_an_update_scores_only_what_changed(job):
    first = job(ROWS, date="2031-01-01", slice="department")
    before = read_table(job.output, "scores")
    with pytest.raises(RunError, match="unscored"):
        job([row | {"candidate": None} for row in ROWS[:4]], overwrite=True, idf=False)
    assert sorted(row["f1"] for row in first.scores.collect()) == sorted(before["f1"])
    with pytest.raises(InputError, match=r"--update takes the scorer .* layer"):
        job(ROWS, update=True, layer=1)

    first.gate(floors=[{"mean": 0.01}])
    late, totals = [ROWS[0], ROWS[1] | {"candidate": ""}, ROWS[2] | {"id": "late"}], []
    night = job(late, update=True, progress=lambda done, total: totals.append(total - done))
    after = read_table(job.output, "scores")
    assert (max(totals), night.record.rows, night.record.idf_id) == (2, 31, first.record.idf_id)
    assert after["f1"].to_dict() == pytest.approx(
        before["f1"].to_dict() | {"r1": 0, "late": before["f1"]["r2"]}, abs=1e-5
    )
    assert first.slices.where("value = 'returns'").first()["rows"] == 11
    (verdict,) = read_table(job.output, "verdicts").to_dict("records")
    assert (verdict["generation"], "floors" in verdict["rules"]) == (night.record.version, True)


@pytest.mark.ci
def test_a_retry_after_late_rows_finishes_from_the_stored_pairs(job, monkeypatch):
    with monkeypatch.context() as patch:
        kill_at_commit(patch, 3)
        with pytest.raises(Killed):
            job(ROWS[:28], idf=False)
    with pytest.raises(InputError, match="other input"):
        job([ROWS[0] | {"candidate": "other"}, *ROWS[1:]], idf=False)
    with pytest.warns(ScoreWarning, match="came late: 2"):
        assert job(ROWS, idf=False).scores.count() == 28
    with pytest.raises(InputError, match=r"2 rows more\. Pass --update"):
        job(ROWS, idf=False)


@pytest.mark.release
def test_like_previous_is_the_run_before_by_date(job):
    ids = [
        job(make_rows(9, day), run_id=str(day), date=f"2031-01-0{day}").record.idf_id
        for day in (1, 3)
    ]
    assert job(ROWS, run_id="2", date="2031-01-02", like="previous").record.idf_id == ids[0]
    assert job(ROWS, run_id="3", like="previous", overwrite=True).record.idf_id == ids[0] != ids[1]


@pytest.mark.ci
def test_a_displaced_writers_late_commit_is_never_read(job, spark):
    night = job(ROWS, idf=False, output="spark_catalog.displaced")
    tables = Tables(spark, night.output)
    for table in (schemas.SCORES, schemas.SLICES):
        tables.writer.replace(
            table, tables.writer.read(table), run_id="one", generation="displaced"
        )
        assert (
            tables.writer.read(table).count()
            == 2 * spark.table(f"displaced.complete_{table.name}").count()
        )
    assert (night.scores.count(), night.slices.count(), night.views()[0].rows) == (30, 1, 30)


@pytest.mark.release
def test_prune_removes_a_failed_runs_texts_and_uncommitted_files_even_on_a_full_disk(
    job, cli, monkeypatch
):
    with pytest.raises(RunError, match="unscored"):
        job([{"candidate": None, "reference": "zebra"}], idf=False, keep_text=False)
    assert read_table(job.output, "runs")["text_kept"].tolist() == [True]
    (file,) = Path(job.output, "pairs").rglob("part-*.parquet")
    shutil.copy(file, file.with_name("part-uncommitted.parquet"))
    commit = Writer.commit

    def needs_room(tables, table, write):
        assert not file.exists()
        commit(tables, table, write)

    monkeypatch.setattr(data_files, "_BYTES_TO_COMMIT", 2**62)
    monkeypatch.setattr(Writer, "commit", needs_room)
    assert cli("runs", "prune", "--older-than", 30, "--output", job.output, "--json").json == [
        "one"
    ]
    assert list(Path(job.output, "pairs").rglob("part-*.parquet")) == []
    assert read_table(job.output, "runs")["text_kept"].tolist() == [False]


def test_a_file_is_replaced_whole_or_not_at_all(tmp_path, monkeypatch):
    def half(path, content):
        path.write_text(content[:2].decode())
        raise OSError(errno.ENOSPC, "No space left on device")

    write_text(tmp_path / "report.html", "old")
    monkeypatch.setattr(Path, "write_bytes", half)
    with pytest.raises(InputError, match="No space left"):
        write_text(tmp_path / "report.html", "new page")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.ci
def test_late_rows_give_what_a_fresh_run_would_or_a_message(job):
    def at(row, hour, **more):
        return row | {"time": f"2031-01-01T{hour:02}:00:00Z"} | more

    options = {"idf": False, "time_column": "time", "duplicates": "last", "date": "2031-01-01"}
    day = [at(row, 9) for row in ROWS[:5]] + [at(ROWS[5], 9, id=None)]
    job(day, **options)
    with pytest.raises(InputError, match="have no id and equal a stored row"):
        job(day[5:], update=True)
    late = [at(ROWS[0], 8, candidate="older"), at(ROWS[1], 10, candidate="newer")]
    job(late, update=True)
    texts = read_table(job.output, "pairs")["candidate"]
    assert (texts["r0"], texts["r1"]) == (ROWS[0]["candidate"], "newer")
    assert job([*day, *late, day[5]], update=True).record.rows == 7
