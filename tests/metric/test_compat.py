from collections import defaultdict

import numpy as np
import pytest
import torch

from bertscore_udf import InputError
from bertscore_udf.compat import BERTScorer, score
from tests.support import LAYER, by_the_paper, make_rows, texts

PAIRS = texts(make_rows(12))


@pytest.mark.parametrize("idf", [False, True])
def test_score_returns_three_tensors_of_raw_scores(tiny, idf):
    found = score(*PAIRS, model_type=tiny, num_layers=LAYER, idf=idf)
    assert [tensor.dtype for tensor in found] == [torch.float32] * 3
    assert torch.stack(found).T.numpy() == pytest.approx(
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
