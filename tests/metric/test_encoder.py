import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from transformers import AutoModel, DebertaV2Config

from bertscore_udf import RunError, Scorer, ScoreWarning
from bertscore_udf.commands import gpu_check
from bertscore_udf.encoder import attention, device, loading
from bertscore_udf.encoder.packed import PackedForward, can_pack
from bertscore_udf.encoder.stock import load_model
from bertscore_udf.metric import rows
from bertscore_udf.metric.matching import MatchPlan
from tests.support import LAYER, SCORES, by_the_paper, make_rows, texts

LENGTHS = np.array([3, 3, 7, 20])
IDS = np.arange(5, 5 + LENGTHS.sum())
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def bert(scorer):
    return load_model(scorer._settings.checkpoint, LAYER)


@pytest.fixture(scope="module", params=["bert", "deberta-v3"])
def model(request, bert):
    if request.param == "bert":
        return bert
    torch.manual_seed(0)
    # The longest text passes both the exact distances and the farthest bucket.
    return AutoModel.from_config(deberta_v3(position_buckets=8, max_relative_positions=12)).eval()


def deberta_v3(**changes):
    settings = {
        "vocab_size": 50,
        "hidden_size": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "intermediate_size": 64,
        "initializer_range": 0.2,
        "relative_attention": True,
        "position_biased_input": False,
        "pos_att_type": ["p2c", "c2p"],
        "share_att_key": True,
        "position_buckets": 256,
        "norm_rel_ebd": "layer_norm",
    }
    return DebertaV2Config(**settings | changes)


@pytest.mark.parametrize(
    "other",
    [
        {"conv_kernel_size": 3},
        {"share_att_key": False},
        {"position_biased_input": True},
        {"pos_att_type": ["c2p"]},
        {"position_buckets": -1},
        {"type_vocab_size": 2},
    ],
)
def test_other_forms_of_deberta_are_left_to_transformers(other):
    assert can_pack(deberta_v3())
    assert not can_pack(deberta_v3(**other))


def test_the_packed_path_is_the_default_and_later_layers_are_not_loaded(scorer, bert):
    assert scorer._model.encoder.forward.name.startswith("packed")
    assert len(bert.encoder.layer) == LAYER < scorer._settings.checkpoint.depth


@pytest.mark.parametrize("form", [attention.by_length, attention.padded])
@pytest.mark.parametrize("kernel", ["plain", "packed", "fused"])
def test_each_packed_form_equals_transformers(model, form, kernel):
    with torch.no_grad():
        alone = [
            model(torch.tensor(ids)[None])[0][0] for ids in np.split(IDS, LENGTHS.cumsum()[:-1])
        ]
        vectors = PackedForward(model.config, model.state_dict(), CPU, torch.float32, form, kernel)(
            IDS, LENGTHS
        )
    torch.testing.assert_close(vectors, torch.cat(alone), atol=1e-5, rtol=0)


def test_a_fast_path_that_is_wrong_is_caught_by_the_probe(tiny, monkeypatch):
    def by_length(lengths, target):
        return lambda qkv, distances: qkv[:, 2]

    monkeypatch.setattr(attention, "by_length", by_length)
    with pytest.warns(ScoreWarning, match="failed its probe.*Using transformers"):
        scorer = Scorer(tiny, layer=LAYER, rescale=False)
    pairs = texts(make_rows(5))
    assert scorer.score(*pairs)[SCORES].to_numpy() == pytest.approx(
        np.array(by_the_paper(tiny, *pairs)), abs=1e-5
    )


@pytest.mark.skipif(torch.version.cuda is None, reason="needs torch's CUDA build")
@pytest.mark.skipif(torch.__version__ < "2.4", reason="its fake tensors need a driver")
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_on_cuda_no_tensor_strays_to_the_cpu_and_no_batch_waits_for_the_host(model, dtype):
    """Fake tensors refuse to mix devices, and have no values that the host could wait for."""
    gpu, weights = torch.device("cuda:0"), model.state_dict()
    PackedForward(model.config, weights, CPU, dtype, attention.padded)  # fills the host's tables
    with FakeTensorMode():
        fake = {name: torch.empty(tensor.shape) for name, tensor in weights.items()}
        vectors = PackedForward(model.config, fake, gpu, dtype, attention.padded)(IDS, LENGTHS)
        best = MatchPlan(np.arange(33), LENGTHS, budget=1024, places=True).run(vectors.float())
    assert (vectors.device, vectors.dtype, vectors.shape) == (gpu, dtype, (33, 32))
    assert (best.device, best.dtype, len(best)) == (gpu, torch.float32, 2)


def test_the_gpu_budget_follows_free_memory(monkeypatch):
    budgets = []
    for free in (2**27, 2**31, 2**36):
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _, free=free: (free, 2**37))
        budgets.append(device.token_budget(torch.device("cuda"), hidden=1024))
    assert budgets == [512, 8_192, 32_768]


@pytest.mark.parametrize("works_apart", [False, True])
def test_out_of_memory_halves_the_budget_and_changes_no_score(tiny, monkeypatch, works_apart):
    monkeypatch.setattr(loading.Encoder, "works_apart", works_apart)
    monkeypatch.setattr(rows, "_BLOCK_ROWS", 30)
    scorer, pairs = Scorer(tiny, layer=LAYER, rescale=False), texts(make_rows(100))
    expected, encoder = scorer.score(*pairs)["f1"].tolist(), scorer._model.encoder
    forward, room = encoder.forward, 300

    def cramped(ids, lengths):
        if len(ids) > room:
            raise torch.cuda.OutOfMemoryError
        return forward(ids, lengths)

    encoder.forward = cramped
    assert scorer.score(*pairs)["f1"].tolist() == pytest.approx(expected, abs=1e-5)
    assert encoder.budget == 256
    room = 0
    with pytest.raises(RunError, match="out of memory"):
        scorer.score(*pairs)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_lower_precision_is_close_and_says_when_it_is_not_fast(tiny, scorer, dtype, monkeypatch):
    monkeypatch.setattr(loading, "is_fast", lambda *_: False)
    with pytest.warns(ScoreWarning, match=f"no fast path for .*{dtype}"):
        lower = Scorer(tiny, layer=LAYER, rescale=False, dtype=dtype)
    pairs = texts(make_rows(50))
    rounded, exact = lower.score(*pairs), scorer.score(*pairs)
    assert 0 < (rounded["f1"] - exact["f1"]).abs().max() < 0.005
    assert f"dtype:{dtype}" in rounded["signature"][0]


def test_the_callers_autocast_changes_no_score(scorer):
    pairs = texts(make_rows(10))
    with torch.autocast("cpu", dtype=torch.bfloat16):
        inside = scorer.score(*pairs)
    assert inside["f1"].tolist() == scorer.score(*pairs)["f1"].tolist()


def test_the_gpu_check_runs_on_a_cpu_and_can_fail(cli, monkeypatch):
    arguments = ["gpu-check", "--device", "cpu", "--pairs", "20", "--layers", "1", "--hidden", "32"]
    done = cli(*arguments)
    assert (done.code, done.out.count("pairs a second")) == (0, 3)
    monkeypatch.setitem(gpu_check._BOUNDS, "bfloat16", 1e-9)
    assert cli(*arguments).code == 1
