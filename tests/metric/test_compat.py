import sys
from collections import defaultdict
from unittest.mock import patch

import numpy as np
import pytest
import torch

from bertscore_udf import InputError, Scorer, compat
from bertscore_udf.compat import BERTScorer, score
from tests.support import LAYER, by_the_paper, make_rows, texts

PAIRS = texts(make_rows(12))


@pytest.mark.parametrize("idf", [False, True])
def test_score_returns_three_tensors_of_raw_scores(tiny, idf):
    tensors = score(*PAIRS, model_type=tiny, num_layers=LAYER, idf=idf)
    assert [tensor.dtype for tensor in tensors] == [torch.float32] * 3
    assert torch.stack(tensors).T.numpy() == pytest.approx(
        np.array(by_the_paper(tiny, *PAIRS, idf)), abs=1e-5
    )


def test_all_layers_given_weights_and_the_hash(tiny):
    (_, _, f1), code = score(
        *PAIRS, tiny, LAYER, idf=defaultdict(lambda: 2.0, {0: 1}), all_layers=True, return_hash=True
    )
    assert f1.shape == (4, 12)
    assert f1[LAYER].tolist() == pytest.approx(
        [row[2] for row in by_the_paper(tiny, *PAIRS)], abs=1e-5
    )
    assert code.endswith("_L2_idf_version=0.3.12(hug_trans=4.46.3)")


def test_empty_and_endless_texts_give_numbers(tiny):
    _, _, f1 = BERTScorer(tiny, LAYER).score(["", "paid " * 300_000], ["paid", "paid " * 62])
    assert f1.tolist() == pytest.approx([0, 1])


def test_what_cannot_be_done_is_refused(tiny):
    with pytest.raises(InputError, match="No baseline is known"):
        BERTScorer(tiny, LAYER, lang="en", rescale_with_baseline=True)
    with pytest.raises(InputError, match="needs a corpus"):
        BERTScorer(tiny, LAYER, idf=True).score(*PAIRS)
    with pytest.raises(InputError, match="Pass lang"):
        score(*PAIRS)


def test_a_wrapper_finds_bert_scores_names_and_its_cached_scorer(tiny):
    with patch.dict(sys.modules):
        compat.install()
        import bert_score
        from bert_score.scorer import BERTScorer as imported
        from bert_score.utils import get_hash, lang2model, model2layers

    assert (bert_score.__version__, imported, bert_score.score) == ("0.3.12", BERTScorer, score)
    assert [model2layers[lang2model[lang]] for lang in ("en", "en-sci", "fi")] == [17, 8, 9]
    assert (len(model2layers), model2layers["vinai/bertweet-base"]) == (140, 9)
    code = get_hash(tiny, LAYER, False, False, use_custom_baseline=False, use_fast_tokenizer=True)
    assert code == f"{tiny}_L2_no-idf_version=0.3.12(hug_trans=4.46.3)_fast-tokenizer"
    assert BERTScorer(tiny, LAYER, use_fast_tokenizer=True).hash == code


def test_install_does_not_pass_for_done_after_the_real_package_is_imported(monkeypatch):
    monkeypatch.setitem(sys.modules, "bert_score", np)
    with pytest.raises(RuntimeError, match="imported already"):
        compat.install()


def test_faults_are_named_in_bert_scores_terms_and_no_change_is_ignored(tiny):
    for layers in (None, 9):
        with pytest.raises(InputError, match=r"Pass num_layers,? from 0 to 3"):
            BERTScorer(tiny, layers)
    with pytest.raises(InputError, match=r"model_type is a Linear.*save_pretrained"):
        score(*PAIRS, model_type=torch.nn.Linear(1, 1), num_layers=1)
    scorer = BERTScorer(tiny, LAYER)
    for name in ("num_layers", "model_type", "lang", "rescale_with_baseline", "device"):
        with pytest.raises(AttributeError, match=f"{name} cannot be changed"):
            setattr(scorer, name, 3)


@pytest.mark.parametrize(
    ("tag", "model"),
    [("en-sci", "allenai/scibert_scivocab_uncased"), ("en_GB", "roberta-large")],
)
def test_the_whole_tag_chooses_the_model(tag, model, monkeypatch):
    def asked_for(name, *_):
        raise LookupError(name)

    monkeypatch.setattr("bertscore_udf.metric.settings.find_checkpoint", asked_for)
    with pytest.raises(LookupError, match=model):
        Scorer(language=tag)
