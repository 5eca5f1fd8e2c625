"""Killed drivers, killed workers, and two writers. A test kills only what it started."""

import os
import re
import signal

import pandas as pd
import psutil
import pytest

from bertscore_udf import RunError
from bertscore_udf.job import scoring
from bertscore_udf.metric.columns import TIMINGS
from bertscore_udf.spark.balance import Balancer
from bertscore_udf.store.locks import Locks
from bertscore_udf.store.runs import Runs
from bertscore_udf.store.tables import Tables
from bertscore_udf.store.writer.destinations import Folder
from tests.support import LAYER, make_rows, read_table, start_command, write_jsonl

ROWS = make_rows(90)
# What the driver says last before each stage's commit.
MOMENTS = ["pairs: started", "idf: started", "baselines: started", "part 2 of 3", "slices: started"]


def assert_same_tables(output, run_id, other_run_id):
    for table, order in (("pairs", []), ("scores", []), ("slices", ["dimension", "value"])):
        found = (
            read_table(output, table, each).drop(
                columns=["run_id", "generation", "matches", "reused", *TIMINGS], errors="ignore"
            )
            for each in (run_id, other_run_id)
        )
        frames = [
            frame.sort_values(order).reset_index(drop=True) if order else frame for frame in found
        ]
        pd.testing.assert_frame_equal(*frames, atol=1e-5)


def part_files(output):
    from deltalake import DeltaTable

    return set(DeltaTable(f"{output}/scores").file_uris())


@pytest.mark.release
def test_a_driver_killed_in_each_stage_resumes_to_the_same_tables(job, tiny, tmp_path):
    options = {"part_rows": 30, "slice": "department", "rescale": True}
    flags = [
        "--input",
        write_jsonl(tmp_path / "logs.jsonl", ROWS),
        "--output",
        job.output,
        "--run-id",
        "killed",
    ]
    flags += [
        *("--grader", "words"),
        "--model",
        tiny,
        "--layer",
        LAYER,
        "--part-rows",
        30,
        "--slice",
        "department",
        "--verbose",
    ]
    finished = []
    for moment in MOMENTS:
        with start_command("run", *flags) as driver:
            assert any(re.search(moment, line) for line in driver.stderr), moment
            started = psutil.Process(driver.pid).children(recursive=True)
            os.kill(driver.pid, signal.SIGKILL)
        psutil.wait_procs(started, timeout=10)  # the JVM goes when its driver does
        assert read_table(job.output, "runs")["state"].tolist() == ["running"]
        if moment in MOMENTS[3:]:
            finished.append(part_files(job.output))
    job(ROWS, run_id="killed", **options)
    assert finished[0]
    assert finished[0] < finished[1] == part_files(job.output)
    job(ROWS, run_id="calm", **options)
    assert_same_tables(job.output, "killed", "calm")


@pytest.mark.ci
def test_a_worker_killed_while_it_scores_changes_no_score(job, tmp_path, monkeypatch):
    job(ROWS, run_id="calm", idf=False)
    mark, plain = tmp_path / "killed", scoring.ScoringUdf

    def die_once(rows):
        if not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)

    monkeypatch.setattr(scoring, "ScoringUdf", lambda *settings: plain(*settings[:-1], die_once))
    job(ROWS, run_id="hit", idf=False)
    assert mark.exists()
    assert_same_tables(job.output, "hit", "calm")


@pytest.mark.release
def test_two_first_writers_both_land(tiny, tmp_path):
    flags = ["--input", write_jsonl(tmp_path / "logs.jsonl", ROWS), "--output", tmp_path / "out"]
    flags += ["--grader", "words", "--model", tiny, "--layer", LAYER, "--no-rescale"]
    writers = [start_command("run", *flags, "--run-id", name) for name in "ab"]
    said = [writer.communicate() for writer in writers]
    assert [writer.returncode for writer in writers] == [0, 0], said
    assert read_table(tmp_path / "out", "runs")["state"].tolist() == ["complete"] * 2
    assert_same_tables(tmp_path / "out", "a", "b")
    assert len(read_table(tmp_path / "out", "scores")) == 180
    for out, err in said:
        assert "90 of 90 rows" in err
        assert not re.search("Ivy|ivy|WARN|log4j|Traceback", out + err)


@pytest.mark.ci
def test_a_second_writer_of_one_run_is_turned_away(job):
    def second_writer(done, total):
        if done == total:
            with pytest.raises(RunError, match='Another process is writing the run "one"'):
                job(ROWS, idf=False)
            turned_away.append(True)

    turned_away = []
    assert job(ROWS, idf=False, progress=second_writer).scores.count() == 90
    assert turned_away


@pytest.mark.ci
def test_without_locks_the_last_to_claim_a_run_wins(job, spark, monkeypatch):
    monkeypatch.setattr(Locks, "prepare", lambda self: None)  # as on an object store
    runs = Runs(Tables(spark, job.output))

    def take_over(done, total):
        if done == total:
            runs.save(runs.get("one").changed(input="another"))

    with pytest.raises(RunError, match="has taken over"):
        job(ROWS, idf=False, progress=take_over)
    assert (runs.get("one").state, runs.get("one").input) == ("running", "another")


@pytest.mark.ci
def test_a_row_without_a_score_keeps_the_run_from_completing(job, monkeypatch):
    tasks = Balancer.tasks
    monkeypatch.setattr(Balancer, "tasks", lambda *arguments: tasks(*arguments).where("id <> 'r7'"))
    with pytest.raises(RunError, match="90 rows were read but 89 have scores"):
        job(ROWS, idf=False)
    assert read_table(job.output, "runs")["state"].tolist() == ["failed"]


@pytest.mark.ci
def test_a_write_that_lands_but_reports_an_error_doubles_nothing(job, monkeypatch):
    write, failed = Folder.write, set()

    def fails_once(tables, table, *rest):
        write(tables, table, *rest)
        if table.name in {"pairs", "scores"} - failed:
            failed.add(table.name)
            raise OSError("503 Slow Down")

    monkeypatch.setattr(Folder, "write", fails_once)
    for _ in range(2):
        with pytest.raises(OSError, match="Slow Down"):
            job(ROWS, idf=False)
    job(ROWS, idf=False)
    assert [len(read_table(job.output, name)) for name in ("pairs", "scores")] == [90, 90]
