"""Checks and times the encoder on this machine's GPU.

It needs no Spark, no network and no model: the encoder is random, and shaped like roberta-large.
"""

import json
import os
import random
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from bertscore_udf.encoder.device import choose_device
from bertscore_udf.errors import RunError
from bertscore_udf.metric.rows import Pair
from bertscore_udf.scorer import Scorer
from bertscore_udf.scoring_task import ScoringTask
from bertscore_udf.signals.facts import FactChecks

_BOUNDS = {"float32": 1e-5, "float16": 0.005, "bfloat16": 0.005}  # on raw F1
_WORDS = ["".join(letters) for letters in product(ascii_lowercase, repeat=3)]
_PARITY_PAIRS = 64
_ARROW_BATCH = 2_000
_PADDED_BATCH = 64  # bert-score's default


def check_gpu(device_name: str, pairs: int, layers: int, hidden: int) -> None:
    device = choose_device(device_name)
    print(
        torch.cuda.get_device_name(device) if device.type == "cuda" else device, torch.__version__
    )
    sample = _pairs(min(pairs, _PARITY_PAIRS), seed=0)
    failed = False
    with tempfile.TemporaryDirectory() as folder:
        model, tokenizer = _random_encoder(Path(folder), layers, hidden)
        scorer_on = partial(Scorer, folder, layer=layers, rescale=False)
        expected = scorer_on(device="cpu").score(*sample)["f1"]
        for dtype, bound in _BOUNDS.items():
            scorer = scorer_on(device=str(device), dtype=dtype)
            error = float((scorer.score(*sample)["f1"] - expected).abs().max())
            facts = [FactChecks()]
            task = ScoringTask(scorer._model, scorer._start, facts, cores=os.cpu_count() or 1)
            task_seconds = _seconds(partial(_whole_task, task), pairs, device)
            model.to(device, getattr(torch, dtype))
            padded = _seconds(partial(_padded, model, tokenizer), pairs, device)
            failed |= not error <= bound
            print(
                f"{dtype:9} {'ok' if error <= bound else 'WRONG':5} off by {error:.1e}  "
                f"{pairs / task_seconds:,.0f} pairs a second  "
                f"{padded / task_seconds:.2f} times a padded forward pass  "
                f"({scorer._model.encoder.forward.name})"
            )
    if failed:
        raise RunError("The scores on this device are too far from those on the CPU.")


def _pairs(count: int, seed: int) -> tuple[list[str], list[str]]:
    """Distinct texts of about 25 tokens, whose lengths vary as those of real sentences do."""
    draw = random.Random(seed)
    lengths = (min(200, 3 + int(draw.lognormvariate(2.9, 0.5))) for _ in range(2 * count))
    texts = [" ".join(draw.choices(_WORDS, k=length)) for length in lengths]
    return texts[:count], texts[count:]


def _random_encoder(folder: Path, layers: int, hidden: int) -> tuple[Any, Tokenizer]:
    vocabulary = {
        word: token_id for token_id, word in enumerate(["<s>", "<pad>", "</s>", "<unk>", *_WORDS])
    }
    tokenizer = Tokenizer(models.WordLevel(vocabulary, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"model_max_length": 512}))
    torch.manual_seed(0)
    config = transformers.RobertaConfig(
        vocab_size=len(vocabulary),
        hidden_size=hidden,
        num_hidden_layers=layers,
        num_attention_heads=16,
        intermediate_size=4 * hidden,
        max_position_embeddings=514,
    )
    model = transformers.RobertaModel(config, add_pooling_layer=False).eval()
    model.save_pretrained(folder)
    tokenizer.enable_padding(pad_id=1)
    return model, tokenizer


def _whole_task(task: ScoringTask, candidates: list[str], references: list[str]) -> None:
    """All that the UDF does: tokenizing, encoding, matching and the fact rules."""
    pairs = [
        Pair(candidate, (reference,), "en")
        for candidate, reference in zip(candidates, references, strict=True)
    ]
    batches = (pairs[start : start + _ARROW_BATCH] for start in range(0, len(pairs), _ARROW_BATCH))
    for _ in task.run(batches):
        pass


@torch.no_grad()
def _padded(model: Any, tokenizer: Tokenizer, candidates: list[str], references: list[str]) -> None:
    """The encoder alone, on length-sorted batches."""
    texts = sorted(candidates + references, key=len)
    for start in range(0, len(texts), _PADDED_BATCH):
        batch = tokenizer.encode_batch(texts[start : start + _PADDED_BATCH])
        ids = torch.tensor([encoding.ids for encoding in batch], device=model.device)
        model(ids, attention_mask=(ids != 1).long())


def _seconds(
    work: Callable[[list[str], list[str]], object], pairs: int, device: torch.device
) -> float:
    """Times `work` after a warm-up on other texts, so that no cache holds the timed batches."""
    for texts in (_pairs(min(pairs, _ARROW_BATCH), seed=1), _pairs(pairs, seed=2)):
        start = time.perf_counter()
        work(*texts)
        if device.type == "cuda":
            torch.cuda.synchronize(device)
    return time.perf_counter() - start
