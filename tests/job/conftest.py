import json
import shutil

import pytest

from tests.support import write_jsonl


@pytest.fixture
def series(nights, tmp_path):
    """A copy of the two nights, and a way to add another."""
    output = shutil.copytree(nights.output, tmp_path / "series")

    def add(cli, day, rows, *flags):
        (tmp_path / "a.yaml").write_text(json.dumps(nights.config | {"output": str(output)}))
        source = write_jsonl(tmp_path / "a.jsonl", rows)
        return cli(
            "run",
            tmp_path / "a.yaml",
            "--input",
            source,
            "--run-id",
            f"night-{day}",
            "--date",
            f"2031-01-0{day}",
            *flags,
        )

    add.output = output
    return add
