"""Greedy matching: each token's highest cosine with any token of the other text."""

from collections.abc import Iterator
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from bertscore_udf.encoder.attention import padded_places
from bertscore_udf.encoder.device import to_device

BLOCK = 2_048  # a block of the similarity matrix has at most this many tokens per side
_REFERENCE_TOKENS = 512  # matched with one candidate at a time, in `match_one_to_many`


class MatchPlan:
    """Groups pairs of similar length into padded batches.

    The constructor and `read` work on the host, and `run` on the device.
    """

    def __init__(self, rows: np.ndarray, lengths: np.ndarray, budget: int, places: bool) -> None:
        """Takes each token's row in the vectors, and each text's length: all candidates first."""
        self._lengths = lengths = lengths.reshape(2, -1)  # [2, pairs]
        starts = np.cumsum(lengths).reshape(lengths.shape) - lengths
        self._places, self._batches = places, []
        real_masks, targets = [], []
        for pairs in _batches(lengths.max(axis=0), budget):
            # Padding repeats a text's last token, which changes no maximum and needs no mask.
            sides = [padded_places(lengths[side, pairs], starts[side, pairs]) for side in (0, 1)]
            self._batches.append([rows[padded] for padded, _ in sides])
            real_masks += [is_real.ravel() for _, is_real in sides]
            targets += [padded[is_real] for padded, is_real in sides]
        self._is_real, self._targets = np.concatenate(real_masks), np.concatenate(targets)

    def run(self, vectors: Tensor) -> Tensor:
        """Queues the work on the device, and never waits for a value from it."""
        results = []
        for batch in self._batches:
            candidates, references = (to_device(rows, vectors.device) for rows in batch)
            both_sides = _match(vectors, candidates, references, self._places)
            results += [best.flatten(1) for best in both_sides]
        return torch.cat(results, dim=1)

    def read(self, device_result: np.ndarray) -> np.ndarray:
        """[1 or 2, tokens]: the best match's similarity, and its position in the other text."""
        best = np.empty((len(device_result), len(self._targets)), dtype=np.float32)
        for unpadded, padded in zip(best, device_result, strict=True):
            unpadded[self._targets] = padded[self._is_real]
        if self._places:  # a match with padding is a match with the other text's last token
            last_position = np.repeat(self._lengths[::-1].ravel() - 1, self._lengths.ravel())
            best[1] = np.minimum(best[1], last_position)
        return best


def match_one_to_many(
    vectors: Tensor, rows: np.ndarray, weights: np.ndarray, lengths: np.ndarray
) -> Tensor:
    """Matches one candidate with many references, without a copy of it per reference.

    `rows` has the candidate's tokens first. `weights` is the candidate's, [2, tokens], and
    `lengths` is the references'. The flat result has two precision values per reference, and then
    every reference token's best similarity.
    """
    device = vectors.device
    candidate, references = np.split(rows, [weights.shape[1]])
    candidate_rows, starts = to_device(candidate[None], device), np.cumsum(lengths) - lengths
    candidate_weights = torch.from_numpy(weights.astype(np.float32)).to(device, non_blocking=True)
    precision = torch.empty((len(lengths), 2), device=device)
    best = torch.empty(int(lengths.sum()), device=device)
    for group in _batches(lengths, _REFERENCE_TOKENS // 2):
        padded, _ = padded_places(lengths[group], starts[group])
        reference_rows = to_device(references[padded], device)
        forward, backward = _match(vectors, candidate_rows, reference_rows, False)
        precision[to_device(group, device)] = (forward[0, :, None] * candidate_weights).sum(dim=2)
        best[to_device(padded, device)] = backward[0]
    return torch.cat([precision.flatten(), best])


def _batches(longest: np.ndarray, budget: int) -> Iterator[np.ndarray]:
    order = np.argsort(-longest, kind="stable")
    start = 0
    while start < len(order):
        end = start + max(1, 2 * budget // int(longest[order[start]]))
        yield order[start:end]
        start = end


def _match(
    vectors: Tensor, candidates: Tensor, references: Tensor, places: bool
) -> tuple[Tensor, Tensor]:
    """Returns the best matches of the candidates' tokens, and those of the references' tokens.

    Both are [1 or 2, pairs, tokens]: the similarity and, with `places`, the match's position.
    """

    def gather(rows: Tensor) -> Tensor:
        return vectors.index_select(0, rows.flatten()).unflatten(0, rows.shape)

    def best(similarity: Tensor, dim: int, block: int) -> Tensor:
        if not places:
            return similarity.amax(dim=dim).unsqueeze(0)
        values, indices = similarity.max(dim=dim)
        return torch.stack([values, (indices + block * BLOCK).to(values.dtype)])

    def better(one: Tensor, other: Tensor) -> Tensor:
        return torch.where(other.select(0, 0) > one.select(0, 0), other, one)

    forward: list[Tensor] = []
    backward: Tensor | None = None
    for row, candidate_block in enumerate(candidates.split(BLOCK, dim=1)):
        left = gather(candidate_block)  # [pairs, tokens, hidden]
        candidate_best, reference_best = [], []
        for column, reference_block in enumerate(references.split(BLOCK, dim=1)):
            right = gather(reference_block)
            if len(left) == len(right):
                similarity = torch.bmm(left, right.transpose(1, 2))
            else:  # one candidate against several references is a single product
                similarity = (right @ left[0].T).transpose(1, 2)
            candidate_best.append(best(similarity, 2, column))
            reference_best.append(best(similarity, 1, row))
        forward.append(reduce(better, candidate_best))
        block_backward = torch.cat(reference_best, dim=2)
        backward = block_backward if backward is None else better(backward, block_backward)
    assert backward is not None
    return torch.cat(forward, dim=2), backward
