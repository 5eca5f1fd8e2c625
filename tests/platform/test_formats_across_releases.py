import os
import shutil
from pathlib import Path

import pytest
from pyspark.sql import functions as F

from bertscore_udf import InputError, open_run
from bertscore_udf.storage import schemas
from bertscore_udf.storage.delta import Tables
from tests.support import SCORES, make_rows, read_table, run_process, write_jsonl

TABLES = [table for table in vars(schemas).values() if isinstance(table, schemas.Table)]


@pytest.fixture
def released(tmp_path):
    """An output of format 1. Never write it again: every later release must open it as it is."""
    shutil.unpack_archive(Path(__file__).with_name("format-1.tar.gz"), tmp_path / "out")
    return str(tmp_path / "out")


def test_an_output_of_format_1_opens_whole_and_takes_a_new_run(released, spark, job, tmp_path):
    for table in TABLES:
        frame = Tables(spark, released).read(table).select(*table.columns)
        assert len(frame.collect()) == len(read_table(released, table.name)) > 0
    old = open_run(released, "night-2")
    assert (old.record.rows, old.gate().comparison.against) == (40, "night-1")
    assert "department" in old.report(tmp_path / "old.md").read_text()
    job(make_rows(5), idf=False)
    assert len(read_table(released, "scores")) == 85


def test_a_newer_format_is_refused(released, spark, job):
    tables = Tables(spark, released)
    newer = tables.read(schemas.RUNS, run_id="night-1").withColumn("format_version", F.lit(2))
    tables.replace(schemas.RUNS, newer, run_id="night-1")
    for use in (lambda: open_run(released, "night-2"), lambda: job(make_rows(5))):
        with pytest.raises(InputError, match=r"format version 2.*Upgrade"):
            use()


@pytest.mark.lane
def test_the_old_and_the_new_runtime_open_each_others_tables(job, tiny, tmp_path):
    job(rows := make_rows(40), slice="department")
    flags = [
        "--input",
        write_jsonl(tmp_path / "a.jsonl", rows),
        "--output",
        job.output,
        "--slice",
        "department",
    ]
    old = [os.environ["BERTSCORE_OLD_PYTHON"], "-m", "bertscore_udf", "run", *flags]
    assert "PASS" in run_process(
        *old, "--like", "one", "--run-id", "old", "--gate", "--report", tmp_path / "r.html"
    )
    theirs = open_run(job.output, "old")
    assert theirs.record.versions["spark"].startswith("3.5")
    found = theirs.scores.orderBy("id").select(*SCORES).toPandas().to_numpy()
    assert found == pytest.approx(
        read_table(job.output, "scores", "one")[SCORES].to_numpy(), abs=1e-5
    )


@pytest.mark.lane
def test_the_old_runtime_passes_the_end_to_end_and_parity_tests():
    tests = ["tests/metric", "tests/job/test_run.py", "tests/storage/test_inputs.py"]
    tests += ["tests/analysis/test_statistics.py"]
    chosen = "not (cold_workers or bad_input or like or made_alone or overwritten or pruned)"
    said = run_process(
        os.environ["BERTSCORE_OLD_PYTHON"],
        "-m",
        "pytest",
        "-q",
        "-m",
        "not ci",
        "-k",
        chosen,
        *tests,
        timeout=1500,
    )
    assert " passed" in said
