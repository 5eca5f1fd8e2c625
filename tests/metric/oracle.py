"""Runs in bert-score's own environment: builds the tiny encoders, and writes what it scores."""

import json
import string
import sys
from pathlib import Path

import torch
import transformers
from bert_score import BERTScorer
from huggingface_hub import hf_hub_download

from bertscore_udf.encoder.checkpoint import find_checkpoint

CANDIDATES = [
    "The refund was sent.",
    "  We open on Monday at 9:30, and close at five — mostly.",
    "Crème brûlée costs 1,250 kr;  that's   too much!",
    "退款已于周一发出。",
    "Yes indeed: 3, 4, and 19, ``naïve'' ½ ﬁne İstanbul ΟΔΟΣ",
    "The parcel went to the wrong depot,\nso it will be late. " * 70,
]
REFERENCES = [
    "Your refund has been sent.",
    "Open on Monday.",
    "The dessert isn't cheap.",
    "我们周一已经退款。",
    "Yes, it is paid in full.",
    "Your parcel is late because it went to another depot. " * 5,
]
REAL = ["distilbert-base-uncased", "bert-base-chinese", "roberta-base", "xlm-roberta-base"]
REAL += ["albert-base-v2", "facebook/bart-base", "t5-small"]
FAST = ["roberta-base", "albert-base-v2", "t5-small"]
SIZES = {
    "hidden_size": 32,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "intermediate_size": 64,
}


def tiny_encoders(folder):
    t, limit = transformers, {"model_max_length": 512}
    wordpiece = hf_hub_download("distilbert/distilbert-base-uncased", "vocab.txt")
    bpe = [
        hf_hub_download("FacebookAI/roberta-base", name) for name in ("vocab.json", "merges.txt")
    ]
    pieces = hf_hub_download("albert/albert-base-v2", "spiece.model")
    letters = ["<s>", "</s>", "<pad>", "<unk>", "th", "the</w>"]
    letters += [
        c + end for c in string.ascii_lowercase + string.digits + ".," for end in ("", "</w>")
    ]
    (folder / "vocab.json").write_text(
        json.dumps({token: token_id for token_id, token in enumerate(letters)})
    )
    (folder / "merges.txt").write_text("t h 2\nth e</w> 1\n")
    uncased = {"do_lower_case": True, **limit}  # the borrowed pieces have no capitals
    relative = {"relative_attention": True, "pos_att_type": ["c2p", "p2c"], **SIZES}
    (folder / "bpe.codes").write_text("t h 2\nth e</w> 1\n")
    words = [c + end for c in string.ascii_letters + string.digits + ".," for end in ("", "@@")]
    (folder / "words.txt").write_text("".join(f"{word} 1\n" for word in ["the", "th@@", *words]))
    both = {"d_model": 32, "encoder_layers": 3, "decoder_layers": 1, "encoder_ffn_dim": 64}
    both |= {"decoder_ffn_dim": 64, "encoder_attention_heads": 4, "decoder_attention_heads": 4}
    t5 = hf_hub_download("google-t5/t5-small", "spiece.model")
    xlmr = hf_hub_download("FacebookAI/xlm-roberta-base", "sentencepiece.bpe.model")
    prophet = {k: v for k, v in both.items() if "ffn" in k}
    return {
        "bertweet": (
            t.BertweetTokenizer(f"{folder}/words.txt", f"{folder}/bpe.codes", model_max_length=128),
            t.RobertaConfig(
                max_position_embeddings=130, tokenizer_class="BertweetTokenizer", **SIZES
            ),
        ),
        "byt5": (
            t.ByT5Tokenizer(**limit),
            t.T5Config(
                d_model=32,
                d_kv=8,
                d_ff=64,
                num_layers=3,
                num_heads=4,
                feed_forward_proj="gated-gelu",
            ),
        ),
        "bigbird": (t.BigBirdTokenizer(t5, **limit), t.BigBirdConfig(**SIZES)),
        "convbert": (
            t.ConvBertTokenizer(wordpiece, **limit),
            t.ConvBertConfig(embedding_size=32, **SIZES),
        ),
        "mbart": (t.MBartTokenizer(xlmr, **limit), t.MBartConfig(**both)),
        "mbart-50": (t.MBart50Tokenizer(xlmr, **limit), t.MBartConfig(**both)),
        "mpnet": (
            t.MPNetTokenizer(wordpiece, **limit),
            t.MPNetConfig(max_position_embeddings=514, **SIZES),
        ),
        "longformer": (
            t.LongformerTokenizer(*bpe, **limit),
            t.LongformerConfig(attention_window=[16] * 3, max_position_embeddings=514, **SIZES),
        ),
        "led": (
            t.LEDTokenizer(*bpe, **limit),
            t.LEDConfig(attention_window=[16] * 3, max_encoder_position_embeddings=1024, **both),
        ),
        "pegasus": (t.PegasusTokenizer(t5, **limit), t.PegasusConfig(**both)),
        "prophetnet": (
            t.ProphetNetTokenizer(wordpiece, model_max_length=500),
            t.ProphetNetConfig(
                hidden_size=32,
                num_encoder_layers=3,
                num_decoder_layers=1,
                num_encoder_attention_heads=4,
                num_decoder_attention_heads=4,
                **prophet,
            ),
        ),
        "blenderbot": (
            t.BlenderbotTokenizer(*bpe, model_max_length=128),
            t.BlenderbotConfig(**both),
        ),
        "electra": (
            t.ElectraTokenizer(wordpiece, **limit),
            t.ElectraConfig(embedding_size=16, **SIZES),
        ),
        "deberta": (t.DebertaTokenizer(*bpe, **limit), t.DebertaConfig(**relative)),
        "deberta-v2": (t.DebertaV2Tokenizer(pieces, **uncased), t.DebertaV2Config(**relative)),
        "deberta-v3": (
            t.DebertaV2Tokenizer(pieces, **uncased),
            t.DebertaV2Config(
                position_biased_input=False,
                share_att_key=True,
                position_buckets=256,
                norm_rel_ebd="layer_norm",
                **relative,
            ),
        ),
        "xlnet": (
            t.XLNetTokenizer(pieces, **uncased),
            t.XLNetConfig(d_model=32, n_layer=3, n_head=4, d_inner=64),
        ),
        "xlm": (
            t.XLMTokenizer(folder / "vocab.json", folder / "merges.txt", **limit),
            t.XLMConfig(emb_dim=32, n_layers=3, n_heads=4),
        ),
    }


def scores(path, layer, **options):
    scorer = BERTScorer(path, layer, idf_sents=REFERENCES, nthreads=0, **options)
    if scorer._tokenizer.model_max_length > 10**6:  # BART states none, and bert-score crashes
        scorer._tokenizer.model_max_length = scorer._model.config.max_position_embeddings
    by_idf = {}
    for idf in (False, True):
        scorer._idf = idf
        by_idf[str(idf)] = torch.stack(
            scorer.score(CANDIDATES, REFERENCES, batch_size=1)
        ).T.tolist()
    return by_idf


def main(folder):
    from bert_score.utils import lang2model, model2layers

    cases = {}
    for name in REAL:
        path = str(find_checkpoint(name, None, False).folder())
        cases[name] = {"model": name, "layer": None, **scores(path, model2layers[name])}
        if name in FAST:
            cases[name]["fast"] = scores(path, model2layers[name], use_fast_tokenizer=True)["True"]
    for name, (tokenizer, config) in tiny_encoders(folder).items():
        torch.manual_seed(0)
        config.vocab_size, config.initializer_range = len(tokenizer), 0.1
        transformers.AutoModel.from_config(config).save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)
        cases[name] = {"model": str(folder / name), "layer": 2, **scores(str(folder / name), 2)}
    rescaled, code = BERTScorer(lang="en", model_type=REAL[0], rescale_with_baseline=True).score(
        CANDIDATES,
        [[reference, REFERENCES[0]] for reference in REFERENCES],
        batch_size=1,
        return_hash=True,
    )
    result = {"candidates": CANDIDATES, "references": REFERENCES, "cases": cases, "hash": code}
    result |= {"layers": model2layers, "models": lang2model}
    (folder / "scores.json").write_text(
        json.dumps(result | {"rescaled": torch.stack(rescaled).tolist()})
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
