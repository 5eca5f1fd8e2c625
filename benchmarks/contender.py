"""One tool of peers.py, kept warm in its own environment. A JSON line in, a JSON line out."""

import json
import os
import resource
import sys
import time


def ours(model, layer, dtype="float32"):
    from bertscore_udf import Scorer

    scorer = Scorer(model, layer=layer, rescale=False, long_text="truncate", dtype=dtype)
    encoder = scorer._model.encoder

    def score(candidates, references, batch):
        encoder.tokens_encoded = 0
        return scorer.score(candidates, references)["f1"].tolist(), encoder.tokens_encoded

    return score


def bert_score(model, layer):
    from bert_score import BERTScorer

    scorer = BERTScorer(model_type=model, num_layers=layer)
    return lambda c, r, batch: (scorer.score(c, r, batch_size=batch)[2].tolist(), None)


def torchmetrics(model, layer):
    from torchmetrics.functional.text import bert_score
    from transformers import AutoModel, AutoTokenizer

    loaded = {
        "model": AutoModel.from_pretrained(model, num_hidden_layers=layer),
        "user_tokenizer": AutoTokenizer.from_pretrained(model),
        "num_layers": layer,
        "truncation": True,
    }
    return lambda c, r, batch: (bert_score(c, r, batch_size=batch, **loaded)["f1"].tolist(), None)


def modern_bert_score(model, layer):
    from modern_bert_score import BertScore

    cut = {"config_kwargs": {"num_hidden_layers": layer}}
    scorer = BertScore(model, sentence_transformers_args=cut)
    return lambda c, r, batch: ([f1 for *_, f1 in scorer(c, r, batch_size=batch)], None)


if __name__ == "__main__":
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # libraries print
    name, model, layer = sys.argv[1:]
    tool, *options = name.replace("-", "_").split(":")
    score = globals()[tool](model, int(layer), *options)
    for line in sys.stdin:
        start = time.perf_counter()
        f1, tokens = score(*json.loads(line))
        seconds = time.perf_counter() - start
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(
            json.dumps({"f1": f1, "tokens": tokens, "seconds": seconds, "mb": peak}), file=replies
        )
