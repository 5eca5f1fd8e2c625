"""The BERT family's forward pass without padding: a batch is its texts' tokens, concatenated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bertscore_udf.encoder.attention import AttentionForm, positions_within
from bertscore_udf.encoder.device import to_device
from bertscore_udf.encoder.linear import Kernel, Linear, make_linear
from bertscore_udf.encoder.relative import Distances, DistanceScores, is_deberta_v3

_BERT_NAMES = {
    "layer": "encoder.layer",
    "qkv": "attention.self.query attention.self.key attention.self.value",
    "mix": "attention.output.dense",
    "mix_norm": "attention.output.LayerNorm",
    "up": "intermediate.dense",
    "down": "output.dense",
    "down_norm": "output.LayerNorm",
}
_DISTILBERT_NAMES = {
    "layer": "transformer.layer",
    "qkv": "attention.q_lin attention.k_lin attention.v_lin",
    "mix": "attention.out_lin",
    "mix_norm": "sa_layer_norm",
    "up": "ffn.lin1",
    "down": "ffn.lin2",
    "down_norm": "output_layer_norm",
}
_DEBERTA_NAMES = _BERT_NAMES | {
    "qkv": "attention.self.query_proj attention.self.key_proj attention.self.value_proj"
}
_NAMES = dict.fromkeys(["bert", "roberta", "xlm-roberta"], _BERT_NAMES) | {
    "distilbert": _DISTILBERT_NAMES,
    "deberta-v2": _DEBERTA_NAMES,
}


# A batch's tokens are a multiple of this, as kernels are chosen and cached by shape.
_CPU_STEP, _GPU_STEP = 16, 1_024


def in_repeating_shape(ids: np.ndarray, lengths: np.ndarray, step: int) -> tuple[np.ndarray, ...]:
    """Pads a batch to a multiple of `step` tokens, with filler texts no longer than a real one."""
    filler, longest = -len(ids) % step, int(lengths.max())
    full_texts, rest = divmod(filler, longest)
    added = [longest] * full_texts + ([rest] if rest else [])
    return np.pad(ids, (0, filler)), np.concatenate([lengths, np.array(added, dtype=lengths.dtype)])


def can_pack(config: Any) -> bool:
    return (
        config.model_type in _NAMES
        and (config.model_type != "deberta-v2" or is_deberta_v3(config))
        and getattr(config, "hidden_act", getattr(config, "activation", None)) == "gelu"
        and getattr(config, "position_embedding_type", "absolute") == "absolute"
        and not getattr(config, "is_decoder", False)
    )


def _absolute_positions(config: Any, weights: Mapping[str, Tensor]) -> Tensor:
    first = config.pad_token_id + 1 if "roberta" in config.model_type else 0
    positions = weights["embeddings.position_embeddings.weight"][first:]
    types = weights.get("embeddings.token_type_embeddings.weight")
    return positions if types is None else positions + types[0]


@dataclass(frozen=True)
class _Layer:
    qkv: Linear
    mix: Linear
    mix_norm: tuple[Tensor, Tensor]
    up: Linear
    down: Linear
    down_norm: tuple[Tensor, Tensor]


class PackedForward:
    """Holds plain tensors, and never reads one back from the device."""

    def __init__(
        self,
        config: Any,
        weights: Mapping[str, Tensor],
        device: torch.device,
        dtype: torch.dtype,
        attention: AttentionForm,
        kernel: Kernel = "plain",
        emulate: bool = False,
    ) -> None:
        def pair(*names: str) -> tuple[Tensor, Tensor]:
            weight, bias = (
                torch.cat([weights[f"{name}.{kind}"] for name in names]).to(device, dtype)
                for kind in ("weight", "bias")
            )
            return weight, bias

        def layer(index: int) -> _Layer:
            def part(key: str) -> tuple[Tensor, Tensor]:
                return pair(*(f"{names['layer']}.{index}.{name}" for name in names[key].split()))

            qkv, mix, up, down = (
                make_linear(*part(key), kernel, emulate, gelu=key == "up")
                for key in ("qkv", "mix", "up", "down")
            )
            return _Layer(qkv, mix, part("mix_norm"), up, down, part("down_norm"))

        names = _NAMES[config.model_type]
        self._attention_dtype = torch.float32 if emulate else dtype
        self._positions: Tensor | Distances = (
            Distances(config, weights, device, self._attention_dtype)
            if is_deberta_v3(config)
            else _absolute_positions(config, weights).to(device, dtype, copy=True)
        )
        # A copy, so that the checkpoint's memory map can close.
        self._words = weights["embeddings.word_embeddings.weight"].to(device, dtype, copy=True)
        self._embedding_norm = pair("embeddings.LayerNorm")
        self._layers = [layer(index) for index in range(config.num_hidden_layers)]
        self._heads = config.num_attention_heads
        self._epsilon = getattr(config, "layer_norm_eps", 1e-12)
        self._attention, self._device = attention, device
        self._step = _CPU_STEP if device.type == "cpu" else _GPU_STEP
        self.name = f"packed, {attention.__name__} attention"

    def __call__(self, ids: np.ndarray, lengths: np.ndarray, first_only: bool = False) -> Tensor:
        """A vector for each token, or only for each text's first, which a classifier reads."""
        tokens, starts = len(ids), np.cumsum(lengths) - lengths
        ids, lengths = in_repeating_shape(ids, lengths, self._step)
        attend = self._attention(lengths, self._device)
        x = self._words.index_select(0, to_device(ids, self._device))  # [tokens, hidden]
        distances: Sequence[DistanceScores | None] = [None] * len(self._layers)
        if isinstance(self._positions, Distances):
            distances = self._positions.up_to(int(lengths.max()))
        else:
            x += self._positions.index_select(0, to_device(positions_within(lengths), self._device))
        x = self._norm(x, self._embedding_norm)
        for layer, scores in zip(self._layers, distances, strict=True):
            qkv = layer.qkv(x).unflatten(1, (3, self._heads, -1))  # [tokens, 3, heads, head size]
            attended = attend(qkv.to(self._attention_dtype), scores).flatten(1).to(x.dtype)
            if first_only and layer is self._layers[-1]:
                first = to_device(starts, self._device)
                x, attended = x.index_select(0, first), attended.index_select(0, first)
            x = self._norm(layer.mix(attended).add_(x), layer.mix_norm)
            x = self._norm(layer.down(layer.up(x)).add_(x), layer.down_norm)
        return x if first_only else x.narrow(0, 0, tokens)

    def _norm(self, x: Tensor, norm: tuple[Tensor, Tensor]) -> Tensor:
        return functional.layer_norm(x, x.shape[-1:], *norm, self._epsilon)
