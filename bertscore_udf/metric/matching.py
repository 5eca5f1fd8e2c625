"""Greedy matching: each token's highest cosine with any token of the other text."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from bertscore_udf.encoder.attention import padded_places
from bertscore_udf.encoder.device import to_device

BLOCK = 2_048  # tokens a side in one block of similarities


class Side(NamedTuple):
    """One text of each pair, laid end to end."""

    rows: np.ndarray  # each token's row in the vectors
    lengths: np.ndarray


def best_matches(vectors: Tensor, candidates: Side, references: Side, budget: int) -> np.ndarray:
    """A value for each candidate token and then each reference token, in one copy to the host."""
    found, sources, targets = queue_matches(vectors, candidates, references, budget)
    best = np.empty(len(targets), dtype=np.float32)
    best[targets] = found.cpu().numpy()[sources]
    return best


def queue_matches(
    vectors: Tensor, candidates: Side, references: Side, budget: int
) -> tuple[Tensor, np.ndarray, np.ndarray]:
    """The device's share: padded results, which of them are real, and where those belong."""
    rows = np.concatenate([candidates.rows, references.rows])
    lengths = np.stack([candidates.lengths, references.lengths])  # [2, pairs]
    starts = np.cumsum(lengths).reshape(lengths.shape) - lengths
    found, real, targets = [], [], []
    for pairs in _batches(lengths.max(axis=0), budget):
        texts = []
        for side in (0, 1):
            # Padding repeats a text's last token, which changes no maximum and needs no mask.
            places, is_real = padded_places(lengths[side, pairs], starts[side, pairs])
            texts.append(to_device(rows[places], vectors.device))
            real.append(is_real.ravel())
            targets.append(places[is_real])
        found += [best.flatten() for best in _match(vectors, *texts)]
    return torch.cat(found), np.concatenate(real), np.concatenate(targets)


def _batches(longest: np.ndarray, budget: int) -> Iterator[np.ndarray]:
    order = np.argsort(-longest, kind="stable")
    start = 0
    while start < len(order):
        end = start + max(1, 2 * budget // int(longest[order[start]]))
        yield order[start:end]
        start = end


def _match(vectors: Tensor, candidates: Tensor, references: Tensor) -> tuple[Tensor, Tensor]:
    def gather(rows: Tensor) -> Tensor:
        return vectors.index_select(0, rows.flatten()).unflatten(0, rows.shape)

    forward: list[Tensor] = []
    backward: Tensor | None = None
    for candidate_block in candidates.split(BLOCK, dim=1):
        left = gather(candidate_block)  # [pairs, tokens, hidden]
        across, down = [], []
        for reference_block in references.split(BLOCK, dim=1):
            similarity = torch.bmm(left, gather(reference_block).transpose(1, 2))
            across.append(similarity.amax(dim=2))
            down.append(similarity.amax(dim=1))
        forward.append(torch.stack(across).amax(dim=0))
        best = torch.cat(down, dim=1)
        backward = best if backward is None else torch.maximum(backward, best)
    assert backward is not None
    return torch.cat(forward, dim=1), backward
