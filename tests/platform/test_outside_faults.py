"""Faults of a hub, a GPU and a tracking store, each named as what it is."""

import subprocess
import sys

import pytest

from bertscore_udf import InputError, RunError, Scorer, mlflow
from bertscore_udf.encoder.packed import PackedForward
from bertscore_udf.spark import executor_facts, executors
from tests.support import LAYER, loopback_server, own_environment


@pytest.mark.slow
def test_a_gated_model_asks_for_a_token(tmp_path):
    with loopback_server(lambda request: (401, {"X-Error-Code": "GatedRepo"})) as port:
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{port}", "HF_HUB_CACHE": str(tmp_path)}
        code = "from bertscore_udf.encoder.checkpoint import *; find_checkpoint('a/b', None, False)"
        done = subprocess.run(
            [sys.executable, "-c", code], env=own_environment(**hub), capture_output=True, text=True
        )
    assert "InputError: The model a/b is gated" in done.stderr


def test_a_torch_without_the_gpus_architecture_is_named_by_a_run_and_by_doctor(tiny, monkeypatch):
    def no_kernel(*_):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    scorer = Scorer(tiny, layer=LAYER - 1, long_text="skip")
    monkeypatch.setattr(PackedForward, "__call__", no_kernel)
    with pytest.raises(RunError, match="lacks the architecture"):
        Scorer(tiny, layer=LAYER)
    found = executor_facts._on_its_device(scorer._settings.to_dict(), "cpu")
    assert "lacks the architecture" in executors.check_gpus([found | {"host": "a"}]).found


def test_slices_with_odd_values_keep_metric_names_of_their_own():
    values = ["<5", ">5", "_5", None, "None", "x" * 80 + "a", "x" * 80 + "b"]
    slices = [("a", [each]) for each in values] + [("a,b", ["1_2", "3"]), ("a,b", ["1", "2_3"])]
    assert len({mlflow._metric_name(*each, "rows") for each in slices}) == len(slices)
    assert mlflow._metric_name("a,b", ["billing", "gold"], "rows") == "a_b/billing_gold/rows"


@pytest.mark.parametrize(
    "outputs",
    [
        "Paid.",
        {"role": "assistant", "content": "Paid."},
        {"choices": [{"message": {"role": "assistant", "content": "Paid."}}]},
        {"messages": [{"role": "user", "content": "?"}, {"role": "assistant", "content": "Paid."}]},
    ],
)
def test_mlflows_scorer_takes_what_a_trace_holds(outputs):
    assert mlflow._answer_in(outputs) == "Paid."


@pytest.mark.slow
def test_a_tracking_store_in_the_drivers_container_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(mlflow.require_mlflow(), "get_tracking_uri", lambda: "sqlite:///mlflow.db")
    with pytest.raises(InputError, match="goes when the job ends"):
        mlflow.experiment_id("nightly", is_in_a_container=True)
    assert not list(tmp_path.iterdir())
