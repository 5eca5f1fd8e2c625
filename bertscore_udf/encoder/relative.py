"""DeBERTa-v3's attention to the distance between two tokens, for the packed pass.

transformers projects all 512 distances in each layer of each batch, and scores each token against
them all. Here they are projected once, and a batch takes only those that occur in it.
"""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bertscore_udf.encoder.device import to_device


def is_deberta_v3(config: Any) -> bool:
    """v3 has the same model type as v2, whose convolution and other options are not supported."""
    return (
        config.model_type == "deberta-v2"
        and config.relative_attention
        and not config.position_biased_input
        and not config.type_vocab_size
        and sorted(config.pos_att_type or ()) == ["c2p", "p2c"]
        and getattr(config, "share_att_key", False)
        and getattr(config, "position_buckets", 0) > 0
        and getattr(config, "norm_rel_ebd", None) == "layer_norm"
        and not getattr(config, "conv_kernel_size", 0)
        and getattr(config, "embedding_size", config.hidden_size) == config.hidden_size
    )


class DistanceScores(NamedTuple):
    """What one layer adds to a batch's attention scores."""

    queries: Tensor  # [heads, distances, head size], scaled
    keys: Tensor  # [heads, head size, distances], scaled
    buckets: Tensor  # [longest, longest]: each pair of tokens' place among the distances
    scale: float

    def between(self, query: Tensor, key: Tensor) -> Tensor:
        """Takes [texts, heads, length, head size], and gives [texts, heads, length, length]."""
        texts, heads, length, _ = query.shape
        buckets = self.buckets[:length, :length].expand(texts, heads, -1, -1)
        scores = (query @ self.keys).gather(3, buckets)
        return scores.add_((self.queries @ key.mT).gather(2, buckets))


class Distances:
    def __init__(
        self, config: Any, weights: Mapping[str, Tensor], device: torch.device, dtype: torch.dtype
    ) -> None:
        def of(name: str) -> tuple[Tensor, Tensor]:
            return weights[f"encoder.{name}.weight"], weights[f"encoder.{name}.bias"]

        def projected(layer: int, role: str) -> Tensor:
            flat = functional.linear(table, *of(f"layer.{layer}.attention.self.{role}_proj"))
            by_head = flat.unflatten(1, (config.num_attention_heads, -1)).transpose(0, 1)
            return (by_head * self._scale).to(device, dtype).contiguous()

        table = weights["encoder.rel_embeddings.weight"]
        table = functional.layer_norm(
            table, table.shape[1:], *of("LayerNorm"), config.layer_norm_eps
        )
        # A score has three terms: token to token, token to distance, and distance to token.
        self._scale = (3 * config.hidden_size / config.num_attention_heads) ** -0.5
        self._layers = [
            (projected(layer, "query"), projected(layer, "key"))
            for layer in range(config.num_hidden_layers)
        ]
        reach = config.max_relative_positions
        self._reach = reach if reach > 0 else config.max_position_embeddings
        self._buckets = buckets_of_distances(config.position_buckets, self._reach)
        self._device = device

    def up_to(self, longest: int) -> list[DistanceScores]:
        """Returns every layer's scores for a batch whose longest text has this many tokens."""
        apart = np.subtract.outer(np.arange(longest), np.arange(longest))
        buckets = self._buckets.take(apart + self._reach, mode="clip")
        used = slice(int(buckets.min()), int(buckets.max()) + 1)
        among_used = to_device(buckets - used.start, self._device)
        return [
            DistanceScores(queries[:, used], keys[:, used].mT, among_used, self._scale)
            for queries, keys in self._layers
        ]


@cache
def buckets_of_distances(buckets: int, reach: int) -> np.ndarray:
    """The bucket of every distance from -reach to reach. Larger distances use the outermost."""
    # transformers' function, as a bucket's edge depends on how float32 rounds a logarithm.
    from transformers.models.deberta_v2.modeling_deberta_v2 import make_log_bucket_position

    signed = make_log_bucket_position(torch.arange(-reach, reach + 1), buckets, reach)
    return np.clip(signed.long().numpy() + buckets, 0, 2 * buckets - 1)
