"""Greedy matching: each token's highest cosine with any token of the other text."""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from bertscore_udf.encoder.attention import padded_places
from bertscore_udf.encoder.device import to_device

BLOCK = 2_048  # tokens a side in one block of similarities
_REFERENCE_TOKENS = 512  # in a block, against one candidate


class Side(NamedTuple):
    """One text of each pair, laid end to end."""

    rows: np.ndarray  # each token's row in the vectors
    lengths: np.ndarray


class Matches(NamedTuple):
    """For each candidate token and then each reference token."""

    similarity: np.ndarray
    place: np.ndarray | None  # of the best match, within the other text


class MatchPlan:
    """Pairs in batches of like length. Making it and reading its result are the host's share."""

    def __init__(self, candidates: Side, references: Side, budget: int, places: bool) -> None:
        rows = np.concatenate([candidates.rows, references.rows])
        self._lengths = lengths = np.stack([candidates.lengths, references.lengths])  # [2, pairs]
        starts = np.cumsum(lengths).reshape(lengths.shape) - lengths
        self._places, self._batches = places, []
        real, targets = [], []
        for pairs in _batches(lengths.max(axis=0), budget):
            # Padding repeats a text's last token, which changes no maximum and needs no mask.
            sides = [padded_places(lengths[side, pairs], starts[side, pairs]) for side in (0, 1)]
            self._batches.append([rows[padded] for padded, _ in sides])
            real += [is_real.ravel() for _, is_real in sides]
            targets += [padded[is_real] for padded, is_real in sides]
        self._real, self._targets = np.concatenate(real), np.concatenate(targets)

    def run(self, vectors: Tensor) -> Tensor:
        """The device's share. It never waits for the host."""
        found = []
        for batch in self._batches:
            ours, theirs = (to_device(rows, vectors.device) for rows in batch)
            found += [best.flatten(1) for best in _match(vectors, ours, theirs, self._places)]
        return torch.cat(found, dim=1)

    def read(self, found: np.ndarray) -> Matches:
        best = np.empty((len(found), len(self._targets)), dtype=np.float32)
        for own, padded in zip(best, found, strict=True):
            own[self._targets] = padded[self._real]
        if not self._places:
            return Matches(best[0], None)
        last = np.repeat(self._lengths[::-1].ravel() - 1, self._lengths.ravel())
        return Matches(best[0], np.minimum(best[1].astype(np.int64), last))


def match_one_to_many(
    vectors: Tensor, candidate: np.ndarray, weights: np.ndarray, references: Side
) -> Tensor:
    """One candidate, read once for a block of references.

    Gives its means by `weights` [2, tokens] for each reference, then each reference token's best.
    """
    lengths, device = references.lengths, vectors.device
    ours, starts = to_device(candidate[None], device), np.cumsum(lengths) - lengths
    own_weights = torch.from_numpy(weights.astype(np.float32)).to(device, non_blocking=True)
    means = torch.empty((len(lengths), 2), device=device)
    best = torch.empty(int(lengths.sum()), device=device)
    for group in _batches(lengths, _REFERENCE_TOKENS // 2):
        padded, _ = padded_places(lengths[group], starts[group])
        forward, backward = _match(vectors, ours, to_device(references.rows[padded], device), False)
        means[to_device(group, device)] = (forward[0, :, None] * own_weights).sum(dim=2)
        best[to_device(padded, device)] = backward[0]
    return torch.cat([means.flatten(), best])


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
    """Each side's [similarity and perhaps place, pairs, tokens]."""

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
        across, down = [], []
        for column, reference_block in enumerate(references.split(BLOCK, dim=1)):
            right = gather(reference_block)
            if len(left) == len(right):
                similarity = torch.bmm(left, right.transpose(1, 2))
            else:  # one candidate against several references is a single product
                similarity = (right @ left[0].T).transpose(1, 2)
            across.append(best(similarity, 2, column))
            down.append(best(similarity, 1, row))
        forward.append(reduce(better, across))
        whole = torch.cat(down, dim=2)
        backward = whole if backward is None else better(backward, whole)
    assert backward is not None
    return torch.cat(forward, dim=2), backward
