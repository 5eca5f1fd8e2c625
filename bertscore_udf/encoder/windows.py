"""Cutting a long text into windows that the encoder takes."""

from collections.abc import Callable
from math import ceil

_REACH = 32  # tokens to look for a word boundary, either way


def window_bounds(length: int, size: int, starts_word: Callable[[int], bool]) -> list[int]:
    """Positions 0 … length that give near-equal windows of at most `size` tokens."""
    bounds = [0]
    while length - bounds[-1] > size:
        rest = length - bounds[-1]
        start, count = bounds[-1], ceil(rest / size)
        ideal = start + ceil(rest / count)
        near = range(max(start + 1, ideal - _REACH), min(start + size, ideal + _REACH) + 1)
        earliest = length - (count - 1) * size  # a cut before this costs one more window
        cuts = [cut for cut in near if starts_word(cut)]
        bounds.append(min(cuts, key=lambda cut: (cut < earliest, abs(cut - ideal)), default=ideal))
    return [*bounds, length]
