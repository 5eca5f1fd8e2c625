"""Installs into new environments outside the checkout. They borrow this one's libraries."""

import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support import LAYER, ROOT, make_rows, own_environment, run_process, write_jsonl

pytestmark = pytest.mark.ci


def install(folder, source, without=()):
    run_process(sys.executable, "-m", "venv", "--without-pip", folder / "env")
    python, borrowed = folder / "env/bin/python", folder / "borrowed"
    run_process(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", source)
    borrowed.mkdir()
    for each in Path(sysconfig.get_path("purelib")).iterdir():
        if not any(name in each.name for name in ("bertscore", *without)):
            (borrowed / each.name).symlink_to(each)
    (next(folder.glob("env/lib/*/site-packages")) / "borrowed.pth").write_text(str(borrowed))
    return folder / "env/bin"


def test_from_a_wheel_a_file_is_scored_and_reported(tiny, tmp_path):
    run_process(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, ROOT)
    command = install(tmp_path, next(tmp_path.glob("*.whl"))) / "bertscore"
    write_jsonl(tmp_path / "a.jsonl", make_rows(5))
    scorer = ["--model", tiny, "--layer", LAYER, "--no-rescale", "--run-id", "one"]
    run_process(command, "run", "--input", "a.jsonl", "--output", "out", *scorer, cwd=tmp_path)
    run_process(command, "report", "one", "--output", "out", cwd=tmp_path)
    assert "Rows to read" in (tmp_path / "report.html").read_text()
    assert list(tmp_path.glob("env/lib/*/site-packages/bertscore_udf/py.typed"))


def test_from_a_git_url_without_spark_scorer_works_and_run_says_what_to_install(tiny, tmp_path):
    programs = install(tmp_path, f"git+{ROOT.as_uri()}", without=["pyspark", "delta", "py4j"])
    code = "from bertscore_udf import Scorer;"
    code += f"print(Scorer({tiny!r}, layer=1).score(['a'], ['a']).raw_f1[0])"
    assert run_process(programs / "python", "-c", code, cwd=tmp_path) == "1.0\n"
    command = [programs / "bertscore", "run", "--input", "a.csv", "--output", "out"]
    done = subprocess.run(
        command, capture_output=True, text=True, cwd=tmp_path, env=own_environment()
    )
    assert (done.returncode, "Install the spark extra" in done.stderr) == (2, True)
