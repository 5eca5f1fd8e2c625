import json
import uuid
from types import SimpleNamespace

import pytest
from filelock import FileLock
from hypothesis import settings

from bertscore_udf.cli import exit_code
from tests.support import LAYER, ROOT, build_tiny_bert, two_nights, write_jsonl

TURNS = 7

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _words_by_default():
    """Most tests are not about meaning, and would only wait for the NLI model."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bertscore_udf.signals.correct.DEFAULT_GRADER", "words")
        yield


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return build_tiny_bert(tmp_path_factory.mktemp("tiny-bert"))


@pytest.fixture(scope="session")
def tiny_nli(tmp_path_factory):
    labels = ["NEUTRAL", "CONTRADICTION", "ENTAILMENT"]
    return build_tiny_bert(tmp_path_factory.mktemp("tiny-nli"), seed=1, labels=labels)


@pytest.fixture(scope="session")
def scorer(tiny):
    from bertscore_udf import Scorer

    return Scorer(tiny, layer=LAYER, rescale=False)


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    from bertscore_udf.spark.session import local_session

    settings = {
        "spark.master": "local[2,3]",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.sql.execution.arrow.maxRecordsPerBatch": "50",
        "spark.executorEnv.PYTHONPATH": str(ROOT),
    }
    # Ivy does not guard its cache against two processes.
    with FileLock(tmp_path_factory.getbasetemp().parent / "spark.lock"):
        return local_session(settings)


@pytest.fixture
def spark_jobs(spark):
    """Calls a function, and returns how many Spark jobs it started, and its result."""

    def count(work):
        context, group = spark.sparkContext, uuid.uuid4().hex
        context.setLocalProperty("spark.jobGroup.id", group)
        try:
            result = work()
        finally:
            context.setLocalProperty("spark.jobGroup.id", None)
        return len(context.statusTracker().getJobIdsForGroup(group)), result

    return count


@pytest.fixture
def job(spark, tiny, tmp_path):
    """Runs the job on rows, with the tiny encoder, into this test's own folder."""
    from bertscore_udf import run

    def start(rows=None, **given):
        usual = {"model": tiny, "layer": LAYER, "rescale": False, "run_id": "one"}
        usual |= {"output": str(tmp_path / "out")}
        if rows is not None:
            usual["input"] = write_jsonl(tmp_path / "input.jsonl", rows)
        return run(**usual | given)

    start.output = str(tmp_path / "out")
    return start


@pytest.fixture
def cli(capsys):
    def call(*arguments):
        capsys.readouterr()
        code = exit_code([str(each) for each in arguments])
        out, err = capsys.readouterr()
        parsed = json.loads(out) if "--json" in arguments and out else None
        return SimpleNamespace(code=code, out=out, err=err, json=parsed)

    return call


@pytest.fixture(scope="session")
def nights(spark, tiny, tmp_path_factory):
    """Two nights on the same references. On the second, half of billing's answers are wrong."""
    from bertscore_udf import run

    folder = tmp_path_factory.mktemp("nights")
    first, second = two_nights()
    first[1] = first[1] | {name: f"{first[1][name]} 45" for name in ("candidate", "reference")}
    second[1] = first[1] | {"candidate": first[1]["reference"] + "0"}
    config = {"model": tiny, "layer": LAYER, "output": str(folder / "out"), "series": "support"}
    config |= {"slice": ["department", "department,tier"], "lexical": True}
    runs = [
        run(
            config,
            input=write_jsonl(folder / f"{day}.jsonl", rows),
            run_id=f"night-{day}",
            date=f"2031-01-0{day}",
        )
        for day, rows in ((1, first), (2, second))
    ]
    return SimpleNamespace(
        first=runs[0], second=runs[1], rows=second, config=config, output=config["output"]
    )


def pytest_addoption(parser):
    parser.addoption("--turn", type=int, help="Run this turn's share of the release tests.")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if (turn := config.getoption("--turn")) is not None:
        release = [item for item in items if item.get_closest_marker("release")]
        for item in release[turn % TURNS :: TURNS]:
            item.add_marker(pytest.mark.turn)
    items.sort(key=lambda item: item.get_closest_marker("lane") is None)  # the longest go first
    for item in items:
        if "spark" in item.fixturenames:
            item.add_marker(pytest.mark.spark)
