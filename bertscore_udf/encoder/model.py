"""A tokenizer and an encoder, loaded onto one device."""

from dataclasses import dataclass

import torch

from bertscore_udf.encoder.checkpoint import Checkpoint
from bertscore_udf.encoder.device import choose_device, why_no_gpu
from bertscore_udf.encoder.loading import PROBE_TEXTS, Encoder, build_encoder
from bertscore_udf.encoder.stock import load_model
from bertscore_udf.encoder.tokens import Tokenizer


@dataclass(frozen=True)
class LoadedModel:
    tokenizer: Tokenizer
    encoder: Encoder

    @classmethod
    def load(
        cls, checkpoint: Checkpoint, layer: int, dtype: str, long_text: str, device: str | None
    ) -> "LoadedModel":
        target, tokenizer = choose_device(device), Tokenizer(checkpoint, long_text)
        probe = [
            window for text in tokenizer.tokenize(PROBE_TEXTS).values() for window in text.windows
        ]
        stock = load_model(checkpoint, layer)
        encoder = build_encoder(stock, probe, target, getattr(torch, dtype))
        cause = why_no_gpu() if device is None else None
        if cause:
            encoder.notices.append(f"This machine's GPU is not used: {cause}.")
        return cls(tokenizer, encoder)
