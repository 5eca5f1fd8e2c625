import importlib
import re
import sys

import pandas as pd
import pytest
from pyspark import cloudpickle

from bertscore_udf import InputError, signals
from bertscore_udf.metric.rows import Pair
from bertscore_udf.signals.base import Measurement, Signal
from bertscore_udf.signals.facts import FactChecks
from bertscore_udf.signals.runner import answers_of, measure_answers, merged
from tests.support import ROOT, make_rows


@pytest.fixture
def toy_signal(tmp_path, monkeypatch):
    """The architecture page's example, as one more file of the package."""
    page = (ROOT / "docs/architecture.md").read_text()
    (tmp_path / "wordiness.py").write_text(re.search(r"```py\n(.*?)```", page, re.S)[1])
    monkeypatch.setattr(signals, "__path__", [*signals.__path__, str(tmp_path)])
    module = importlib.import_module("bertscore_udf.signals.wordiness")
    cloudpickle.register_pickle_by_value(module)  # the workers' package lacks the file
    yield
    cloudpickle.unregister_pickle_by_value(module)
    del sys.modules[module.__name__]


@pytest.mark.ci
def test_a_new_signal_is_one_file(toy_signal, job, cli, spark, tmp_path):
    rows = make_rows(30)
    job(rows, idf=False, slice="department", date="2031-01-01")
    for row in rows[::3]:
        row["candidate"] = " ".join([row["candidate"]] * 3)
    night = job(rows, idf=False, slice="department", date="2031-01-02", run_id="two")
    views = cli("slices", "two", "--metric", "word_ratio", "--output", job.output, "--json").json
    assert {view["value"]: (view["mean"], view["change"]) for view in views[1:]} == {
        "billing": (3, 2),
        "returns": (1, 0),
        "shipping": (1, 0),
    }
    billing = night.compare(metric="rambling").slices[1]
    assert (billing.difference, billing.wins, billing.losses) == (1, 0, 10)
    assert night.trend(metric="rambling").slices[1].means == [0, 1]
    page = night.report(tmp_path / "report.html").read_text()
    assert re.search(r"word_ratio.*?1\.667.*?1\.000", page, re.S)

    labels = pd.DataFrame(rows).assign(label=lambda f: f["department"] != "billing")
    found = night.calibrate(spark.createDataFrame(labels), metric="rambling")
    assert (found.auc["rambling"], found.auc["word_ratio"], found.threshold) == (1, 0, 0.5)
    with pytest.raises(InputError, match=r'no score, signal or flag called "nope".*rambling'):
        night.views("nope")


class Fragile(Signal):
    name = "fragile"

    def measure(self, batch):
        return [Measurement({"inverse": 1 / float(each.candidate)}) for each in batch.answers]


def test_a_signal_that_fails_marks_only_the_rows_at_fault():
    pairs = [Pair(text, ("7",), "en") for text in ("2", "0", "4", "nan", None)]
    answers = answers_of(pairs, [*["ok"] * 4, "missing_candidate"], pooled=False)
    found = merged(measure_answers(Fragile(), answers) + measure_answers(FactChecks(), answers))
    assert {at: each.numbers.get("inverse") for at, each in found.items()} == {
        0: 0.5,
        1: None,
        2: 0.25,
        3: None,
    }
    assert [list(found[at].flags) for at in (0, 1)] == [["number"], ["signal_failed", "number"]]
