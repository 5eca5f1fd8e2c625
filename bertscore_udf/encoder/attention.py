"""Three implementations of self-attention over concatenated texts, all with the same result.

One is built per batch from the texts' lengths, which stay on the host. It takes
[tokens, 3, heads, head size] and DeBERTa's relative position scores, and returns
[tokens, heads, head size].
"""

from collections.abc import Callable
from itertools import groupby

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from bertscore_udf.encoder.device import to_device
from bertscore_udf.encoder.relative import DistanceScores

Attend = Callable[[Tensor, DistanceScores | None], Tensor]
AttentionForm = Callable[[np.ndarray, torch.device], Attend]


def by_length(lengths: np.ndarray, device: torch.device) -> Attend:
    """Makes one call per run of texts of equal length. It needs no padding, which suits a CPU."""
    stretches = [(len(list(run)), length) for length, run in groupby(lengths.tolist())]

    def attend(qkv: Tensor, distances: DistanceScores | None) -> Tensor:
        out = torch.empty_like(qkv[:, 0])
        start = 0
        for count, length in stretches:
            end = start + count * length
            attended = _attended(qkv[start:end].unflatten(0, (count, length)), distances)
            out[start:end].unflatten(0, (count, length)).copy_(attended)
            start = end
        return out

    return attend


def padded(lengths: np.ndarray, device: torch.device) -> Attend:
    """One masked call for the batch. Runs on any GPU."""
    places, real = padded_places(lengths)
    gather, scatter = to_device(places.ravel(), device), to_device(np.flatnonzero(real), device)
    mask = to_device(real[:, None, None, :], device)

    def attend(qkv: Tensor, distances: DistanceScores | None) -> Tensor:
        spread = qkv.index_select(0, gather).unflatten(0, real.shape)
        return _attended(spread, distances, mask).flatten(0, 1).index_select(0, scatter)

    return attend


def variable_length(lengths: np.ndarray, device: torch.device) -> Attend:
    """torch's kernel for packed texts. Needs a recent torch, a GPU and half precision."""
    from torch.nn.attention.varlen import varlen_attn

    bounds = to_device(np.concatenate([[0], np.cumsum(lengths)]), device).int()
    longest = int(lengths.max())

    def attend(qkv: Tensor, distances: DistanceScores | None) -> Tensor:
        assert distances is None, "this kernel cannot add to its scores"
        query, key, value = qkv.unbind(1)
        attended = varlen_attn(query, key, value, bounds, bounds, longest, longest)
        assert isinstance(attended, Tensor)
        return attended

    return attend


def _attended(qkv: Tensor, distances: DistanceScores | None, real: Tensor | None = None) -> Tensor:
    """Takes [texts, length, 3, heads, head size], and gives [texts, length, heads, head size]."""
    query, key, value = qkv.permute(2, 0, 3, 1, 4).unbind()
    if distances is None:
        return scaled_dot_product_attention(query, key, value, real).transpose(1, 2)
    added = distances.between(query, key)
    if real is not None:
        added.masked_fill_(~real, -torch.inf)
    attended = scaled_dot_product_attention(query, key, value, added, scale=distances.scale)
    return attended.transpose(1, 2)


def padded_places(lengths: np.ndarray, starts: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
    """Indices [texts, longest] that pad a text with its last token, and a mask of real tokens."""
    starts = np.cumsum(lengths) - lengths if starts is None else starts
    steps = np.arange(lengths.max())
    return starts[:, None] + np.minimum(steps, lengths[:, None] - 1), steps < lengths[:, None]


def positions_within(lengths: np.ndarray) -> np.ndarray:
    """[2, 3] gives [0, 1, 0, 1, 2]."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
