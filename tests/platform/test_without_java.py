"""The commands that only read work on a local output where there is no Java and no pyspark."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from bertscore_udf import open_run
from bertscore_udf.store import tables
from tests.support import ROOT, make_rows, python_without, read_table, run_process

# One process runs them all, as each start of Python costs seconds.
SCRIPT = """
import sys
from bertscore_udf.cli import exit_code
for command in sys.argv[2:]:
    assert exit_code([*command.split(), "--output", sys.argv[1]]) == 0, command
"""
READING = [
    *("report night-2", "rows night-2 --out rows.csv", "slices night-2 --out slices.csv"),
    *("why night-2", "compare night-2", "trend", "review night-2 --kind regressed", "runs list"),
]


@pytest.fixture(scope="module")
def read_without_java(tmp_path_factory):
    python = python_without(tmp_path_factory.mktemp("python"), ["pyspark", "py4j", "delta_spark"])

    def read(output, commands, folder):
        variables = {"PATH": "", "PYTHONPATH": str(ROOT)}
        return run_process(python, "-c", SCRIPT, output, *commands, cwd=folder, env=variables)

    return read


@pytest.mark.slow
@pytest.mark.parametrize("archive", ["format-1", "format-2", "format-3"])
def test_every_released_format_is_read(archive, read_without_java, tmp_path):
    output = tmp_path / "odd name #1 100%é"
    shutil.unpack_archive(Path(__file__).with_name(f"{archive}.tar.gz"), tmp_path / "out")
    stored = read_table(tmp_path / "out", "scores", "night-2")
    (tmp_path / "out").rename(output)
    assert "night-1" in read_without_java(output, READING, tmp_path)
    rows = pd.read_csv(tmp_path / "rows.csv", dtype={"id": str}).set_index("id")
    assert rows["f1"].to_dict() == pytest.approx(stored["f1"].to_dict(), abs=1e-5, nan_ok=True)
    whole_run = pd.read_csv(tmp_path / "slices.csv").iloc[0]
    assert whole_run["mean"] == pytest.approx(stored["f1"].mean(), abs=1e-5)
    assert "night-2" in (tmp_path / "report.html").read_text()


@pytest.mark.ci
def test_golden_reads_a_local_golden_table(job, read_without_java, tmp_path):
    golden = pd.DataFrame(make_rows(6)[2:])[["id", "reference"]]
    golden.to_csv(tmp_path / "golden.csv", index=False)
    logs = [{"id": row["id"], "candidate": row["candidate"]} for row in make_rows(5)]
    job(logs, reference_table=str(tmp_path / "golden.csv"), reference_key="id", idf=False)
    needs = json.loads(read_without_java(job.output, ["golden one --json"], tmp_path))
    assert ([row["key"] for row in needs["lacking"]], needs["unasked"]) == (["r0", "r1"], ["r5"])


@pytest.mark.ci
@pytest.mark.parametrize("cause", ["no deltalake", "a large run"])
def test_spark_reads_what_this_process_cannot(cause, nights, spark_jobs, monkeypatch):
    def rows():
        return open_run(nights.output, "night-2").rows(only="department=billing")

    local_jobs, local_rows = spark_jobs(rows)
    if cause == "no deltalake":
        monkeypatch.setattr(tables, "find_spec", lambda name: None)
    else:
        monkeypatch.setattr("bertscore_udf.store.runs.MAX_LOCAL_ROWS", 100)
    jobs, spark_rows = spark_jobs(rows)
    assert (local_jobs, jobs > 0, len(local_rows)) == (0, True, 80)
    pd.testing.assert_frame_equal(local_rows, spark_rows)
