import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bertscore_udf import InputError, RunError, Scorer
from bertscore_udf.encoder.checkpoint import Checkpoint, find_checkpoint
from bertscore_udf.encoder.tokens import Tokenizer, ids_of
from bertscore_udf.metric.baseline import published_baseline, unrelated_pairs
from bertscore_udf.metric.fit import FittedScorer
from bertscore_udf.metric.models import default_layer, default_model
from bertscore_udf.metric.settings import resolve_settings
from tests.support import LAYER, by_the_paper, make_rows, own_environment, run_process, texts

RULES = {"language": "en", "idf": True, "rescale": True}


def test_the_defaults_are_bert_scores():
    models = [default_model(language) for language in ("en", "zh", "tr", "fi", None)]
    assert [default_layer(model) for model in models] == [17, 8, 10, 9, 9]
    assert default_layer("microsoft/deberta-xlarge-mnli") == 40
    assert published_baseline("roberta-large", 17, "en").f1 == pytest.approx(0.83122575)
    assert published_baseline("roberta-large", 16, "en") is None


def test_a_models_two_names_are_one_scorer():
    bare, owned = (
        resolve_settings(model=name, **RULES)
        for name in ("roberta-base", "FacebookAI/roberta-base")
    )
    assert (bare, bare.layer) == (owned, 10)
    metric = FittedScorer(
        owned, baselines={"en": published_baseline(owned.checkpoint.name, 10, "en")}
    )
    assert metric.signature.startswith("model:roberta-base|rev:e2da8e2f81|layer:10|")
    assert (
        metric.bert_score_hash == "roberta-base_L10_idf_version=0.3.12(hug_trans=4.46.3)-rescaled"
    )


@pytest.mark.ci
@pytest.mark.parametrize(
    ("model", "ids"),
    [
        ("roberta-base", [0, 20, 12173, 21, 1051, 4, 2]),
        ("xlm-roberta-base", [0, 581, 127402, 509, 9325, 5, 2]),
    ],
)
def test_tokens_are_those_of_transformers_4_and_markup_is_text(model, ids):
    tokenizer = Tokenizer(resolve_settings(model=model, **RULES).checkpoint, "window")
    plain, marked = tokenizer.tokenize(["The refund was sent.", "a </s> <unk> <pad> b"]).values()
    assert ids_of(plain.windows).tolist() == ids
    assert ids_of(marked.windows)[1:-1].min() > 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"layer": None}, "No default layer is known.*Pass --layer"),
        ({"layer": 4}, "Layer 4 is outside .* 3 layers"),
        ({"model": "./no-such-folder"}, "does not exist"),
        ({"dtype": "int4"}, "must be one of"),
        ({"device": "cuda:99"}, "torch sees"),
        ({"revision": "abc"}, "have the hash"),
    ],
)
def test_bad_settings_name_their_cause(tiny, options, cause):
    with pytest.raises(InputError, match=cause):
        Scorer(**{"model": tiny, "layer": LAYER, **options})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"auto_map": {"AutoModel": "evil.Model"}}, "--trust-remote-code"),
        ({"num_hidden_layers": 5}, "would be random"),
    ],
)
def test_a_folder_that_needs_code_or_lacks_weights_is_refused(tiny, tmp_path, change, cause):
    path = shutil.copytree(tiny, tmp_path / "copy") / "config.json"
    config = json.loads(path.read_text()) | change
    path.write_text(json.dumps(config))
    with pytest.raises(InputError, match=cause):
        Scorer(str(path.parent), layer=config["num_hidden_layers"])


def test_with_no_published_baseline_one_is_measured_or_the_scores_are_null(tiny):
    scorer, (candidates, references) = Scorer(tiny, layer=LAYER), texts(make_rows(20))
    few = scorer.score(candidates[:19], references[:19])
    assert few["f1"].isna().all()
    assert few["raw_f1"].notna().all()
    assert few["flags"].tolist() == [["no_baseline"]] * 19

    scores = scorer.score(candidates, references)
    unrelated = by_the_paper(tiny, *zip(*unrelated_pairs(references), strict=True))
    base = sum(f1 for _, _, f1 in unrelated) / 190
    assert scores["f1"].tolist() == pytest.approx(
        ((scores["raw_f1"] - base) / (1 - base)).tolist(), abs=1e-5
    )
    assert "baseline.en:provisional-" in scores["signature"][0]


@pytest.mark.parametrize("count", [64, 65, 500, 2_001, 5_000])
def test_a_baseline_takes_2000_distinct_pairs_whatever_the_order(count):
    references = [f"text {number}" for number in range(count)]
    pairs = unrelated_pairs(references)
    assert len({frozenset(pair) for pair in pairs if pair[0] != pair[1]}) == 2_000
    assert unrelated_pairs(references[::-1] * 2) == pairs


def test_a_baseline_file_is_used_unless_it_is_another_models(tiny, tmp_path):
    path = tmp_path / "mine.tsv"
    path.write_text("LAYER,P,R,F\n0,0,0,0\n1,0,0,0\n2,0.5,0.6,0.75\n3,0,0,0\n")
    scores = Scorer(tiny, layer=LAYER, baseline=str(path)).score(["we paid", ""], ["paid late"] * 2)
    assert scores["f1"].tolist() == pytest.approx([4 * scores["raw_f1"][0] - 3, 0])
    path.write_text(path.read_text() + "4,0,0,0\n")
    with pytest.raises(InputError, match="made for another model"):
        Scorer(tiny, layer=LAYER, baseline=str(path))
    with pytest.raises(InputError, match="made for bert-base-uncased, not for roberta-base"):
        Scorer("roberta-base", baseline=str(shutil.copy(path, tmp_path / "bert-base-uncased.tsv")))


def test_a_download_that_fails_says_so(monkeypatch, tmp_path):
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(RunError, match=r"The download of some/model failed.*--model"):
        Checkpoint("model", "some/model", "0" * 40, local=False, depth=2).folder()


@pytest.mark.slow
def test_several_cold_workers_end_with_one_good_copy(tmp_path):
    checkpoint = resolve_settings(
        model="sentence-transformers/all-MiniLM-L6-v2", layer=1, **RULES
    ).checkpoint
    code = (
        "import hashlib; from bertscore_udf.encoder.checkpoint import Checkpoint;"
        f"weights = {checkpoint!r}.folder() / 'model.safetensors';"
        "print(hashlib.sha256(weights.read_bytes()).hexdigest())"
    )
    options = {
        "env": own_environment(HF_HUB_CACHE=str(tmp_path)),
        "stdout": subprocess.PIPE,
        "text": True,
    }
    workers = [subprocess.Popen([sys.executable, "-c", code], **options) for _ in range(4)]
    digests = {worker.communicate()[0].strip() for worker in workers}
    assert [worker.returncode for worker in workers] == [0] * 4
    assert len(digests) == 1
    large = [
        p for p in Path(tmp_path).rglob("*") if not p.is_symlink() and p.stat().st_size > 10**7
    ]
    assert len(large) == 1


def test_a_shipped_folder_is_found_by_its_files_and_never_by_its_name(tiny, tmp_path, monkeypatch):
    unpacked = shutil.copytree(tiny, tmp_path / "cache/encoder.zip")
    (tmp_path / "driver").mkdir()
    (tmp_path / "driver/encoder").symlink_to(unpacked)  # as YARN does
    checkpoint = find_checkpoint(str(tmp_path / "driver/encoder"), None, False)
    assert checkpoint.name == "./encoder"
    (executor := tmp_path / "executor").mkdir()
    monkeypatch.chdir(executor)
    (unpacked / "vocab.txt").write_text("another\nmodel")
    shutil.copytree(unpacked, executor / "encoder")
    with pytest.raises(
        RunError, match=f"not on this machine with the hash {checkpoint.revision[:10]}"
    ):
        checkpoint.folder()
    right = shutil.copytree(tiny, executor / "under-any-name")
    assert checkpoint.folder() == right


@pytest.mark.ci
def test_without_a_writable_home_a_hub_model_goes_to_sparks_scratch_space(tmp_path):
    code = "from bertscore_udf.encoder.checkpoint import find_checkpoint as find;"
    code += "print(find('albert-base-v2', None, False).folder())"
    env = own_environment(HF_HOME="/dev/null/home", LOCAL_DIRS=f"{tmp_path},/second")
    folder = Path(run_process(sys.executable, "-c", code, env=env).strip())
    assert folder.is_relative_to(tmp_path)
    assert (folder / "config.json").is_file()


@pytest.mark.slow
@pytest.mark.parametrize("model", ["distilbert-base-uncased", "roberta-base"])
def test_tokenizing_word_by_word_equals_tokenizing_the_text(model):
    import random

    from tokenizers import Tokenizer

    from bertscore_udf.encoder.checkpoint import find_checkpoint
    from bertscore_udf.encoder.vocabulary import load_vocabulary

    folder, draw = find_checkpoint(model, None, False).folder(), random.Random(0)
    whole = Tokenizer.from_file(str(folder / "tokenizer.json"))
    whole.no_truncation()
    pieces = [
        *"      \n\n\t\r\xa0\x1c\x85\u2003\u200b\u0301\0.,'",
        "it",
        "'s",
        "Σ",
        "世界",
        "12",
        "x" * 50,
    ]
    texts = ["".join(draw.choices(pieces, k=draw.randint(1, 12))).strip() for _ in range(5_000)]
    texts = [text for text in texts if text]
    lead = " " * (model == "roberta-base")
    expected = whole.encode_batch([lead + text for text in texts], add_special_tokens=False)
    assert load_vocabulary(folder, False).encode(texts) == [encoding.ids for encoding in expected]


@pytest.mark.ci
def test_the_cheap_encoder_has_its_layer_and_baseline_and_runs_packed():
    from bertscore_udf import Scorer

    scorer = Scorer("intfloat/e5-small-v2", rescale=True)
    rows = scorer.score(["The refund was sent."] * 2, ["We sent the refund.", "Volcanoes erupt."])
    assert "layer:7" in rows["signature"][0]
    assert scorer._model.encoder.forward.name.startswith("packed")
    assert rows["f1"][0] > 0.6 > 0.3 > abs(rows["f1"][1])
