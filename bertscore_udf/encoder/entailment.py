"""A cross-encoder that says whether a premise entails or contradicts a hypothesis."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor

from bertscore_udf.encoder.attention import padded_places
from bertscore_udf.encoder.checkpoint import Checkpoint
from bertscore_udf.encoder.device import choose_device, exact_arithmetic, to_device
from bertscore_udf.encoder.loading import PROBE_TEXTS, batch_budget, batches, packed_forwards
from bertscore_udf.encoder.packed import PackedForward
from bertscore_udf.encoder.stock import load_model
from bertscore_udf.encoder.tokens import Window, ids_of, input_limit, lengths_of
from bertscore_udf.encoder.vocabulary import pack_ids

# The packed pass serves models without token types. These modules classify their first token.
_HEADS = {
    "roberta": ["classifier"],
    "xlm-roberta": ["classifier"],
    "deberta-v2": ["pooler", "classifier"],
}
_TOLERANCE = {"float32": 1e-3, "float16": 0.05, "bfloat16": 0.3}  # on a logit


class EntailmentModel:
    def __init__(
        self, checkpoint: Checkpoint, labels: tuple[int, int], dtype: str, device: str | None
    ) -> None:
        """`labels` are the indices of entailment and contradiction among the model's outputs."""
        folder, self._labels = checkpoint.folder(), labels
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(
            folder, trust_remote_code=checkpoint.trust_remote_code, split_special_tokens=True
        )
        self._limit, self._device = min(512, input_limit(folder)), torch.device("cpu")
        self._model = load_model(checkpoint, layer=None)
        self._packed: PackedForward | None = None
        target = choose_device(device)
        self._budget = batch_budget(target, self._model.config.hidden_size, getattr(torch, dtype))
        self._move_to(target, dtype)

    def probabilities(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        """[pairs, 2]: entailment and contradiction, for each premise and hypothesis."""
        if not pairs:
            return np.empty((0, 2))
        while True:
            try:
                return self._logits(pairs).softmax(dim=1).double().numpy()[:, self._labels]
            except torch.cuda.OutOfMemoryError:
                if self._budget <= self._limit:
                    raise
            self._budget //= 2
            torch.cuda.empty_cache()

    def _move_to(self, device: torch.device, dtype: str) -> None:
        """Uses the first packed pass that agrees with transformers, or else transformers itself."""
        probe = list(pairwise(PROBE_TEXTS))
        expected, self._device = self._logits(probe), device
        parts = _HEADS.get(self._model.config.model_type)
        if parts:
            self._head = torch.nn.Sequential(*map(self._model.get_submodule, parts)).to(device)
            for build, _ in packed_forwards(self._model.base_model, device, getattr(torch, dtype)):
                with suppress(Exception):  # an untried library may raise anything
                    self._packed = build()
                    if (self._logits(probe) - expected).abs().max() <= _TOLERANCE[dtype]:
                        del self._model
                        return
        self._packed = None
        self._model.to(device)

    def _logits(self, pairs: Sequence[tuple[str, str]]) -> Tensor:
        premises, hypotheses = map(list, zip(*pairs, strict=True))
        encoded = self._tokenizer(
            premises,
            hypotheses,
            truncation=True,
            max_length=self._limit,
            return_attention_mask=False,
        )
        order = np.argsort([len(ids) for ids in encoded["input_ids"]], kind="stable")
        inputs = {
            name: [pack_ids(rows[index]) for index in order] for name, rows in encoded.items()
        }
        with exact_arithmetic(self._device):
            logits = [
                self._forward({name: windows[batch] for name, windows in inputs.items()})
                for batch in batches(inputs["input_ids"], self._budget)
            ]
        return torch.cat(logits).float().cpu()[torch.from_numpy(np.argsort(order))]

    def _forward(self, inputs: dict[str, list[Window]]) -> Any:
        lengths = lengths_of(inputs["input_ids"])
        if self._packed:
            first = self._packed(ids_of(inputs["input_ids"]), lengths, first_only=True)
            return self._head(first.float()[:, None])
        places, real = padded_places(lengths)
        fillers = {"input_ids": self._tokenizer.pad_token_id or 0}
        padded = {
            name: np.where(real, ids_of(values)[places], fillers.get(name, 0))
            for name, values in inputs.items()
        }
        padded["attention_mask"] = real.astype(np.int64)
        return self._model(
            **{name: to_device(values, self._device) for name, values in padded.items()}
        ).logits
