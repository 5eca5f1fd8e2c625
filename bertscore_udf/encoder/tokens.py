"""Turns texts into windows of token ids. A long text is windowed, truncated or skipped."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from math import ceil
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bertscore_udf.encoder.checkpoint import Checkpoint, read_json
from bertscore_udf.encoder.texts import MAX_TOKENS, has_text, normalised, surely_too_long
from bertscore_udf.encoder.vocabulary import ID_BYTES, load_vocabulary, pack_ids, unpack_ids

# The int32 ids of one encoder input, start and end tokens included. Bytes hash and join fast.
Window = bytes

_FINGERPRINT_TEXT = "The 42 Zebras of Zürich weren't quibbling: привет, 世界, jumpily!"
_DEFAULT_LIMIT = 512
_REACH = 32  # tokens to look for a word boundary, either way
_POSITIONS_START_AFTER_PADDING = {"roberta", "xlm-roberta", "camembert", "longformer", "mpnet"}


class Tokens(NamedTuple):
    windows: tuple[Window, ...]
    size: int  # tokens that are scored, without start and end tokens
    flag: str | None = None
    too_long: bool = False


BLANK = Tokens((), 0)
_TOO_LONG = Tokens((), 0, too_long=True)


def windows_of(texts: Iterable[Tokens]) -> list[Window]:
    return [window for text in texts for window in text.windows]


def ids_of(windows: Iterable[Window]) -> np.ndarray:
    return np.frombuffer(b"".join(windows), dtype=np.int32)


def lengths_of(windows: Iterable[Window]) -> np.ndarray:
    return np.fromiter(map(len, windows), dtype=np.int64) // ID_BYTES


class Tokenizer:
    def __init__(self, checkpoint: Checkpoint, long_text: str, fast: bool = False) -> None:
        folder = checkpoint.folder()
        self.vocabulary = load_vocabulary(folder, checkpoint.trust_remote_code, fast)
        self._start, self._end = self.vocabulary.start, self.vocabulary.end
        self._packed_start, self._packed_end = pack_ids(self._start), pack_ids(self._end)
        self._max_size = input_limit(folder) - len(self._start) - len(self._end)
        self._long_text = long_text

    def tokenize(self, texts: Iterable[str | None]) -> dict[str | None, Tokens]:
        """Maps every distinct text to its tokens."""
        tokens: dict[str | None, Tokens] = dict.fromkeys(texts, BLANK)
        to_encode = []
        for text in tokens:
            if text is None or not has_text(text):
                continue
            if surely_too_long(text):
                tokens[text] = _TOO_LONG
            else:
                to_encode.append(text)
        encoded = self.vocabulary.encode_packed([normalised(text) for text in to_encode])
        tokens.update(zip(to_encode, map(self._split_into_windows, encoded), strict=True))
        return tokens

    def token_counts(self, pieces: Sequence[str]) -> list[int]:
        """Counts a text's tokens per piece. The pieces must be cut between words."""
        # White space at the start of a text is tokenized differently. So a piece is encoded behind
        # the last character of the piece before it, and that character's tokens are subtracted.
        prefixes = [piece[-1] for piece in pieces[:-1]]
        prefixed = [prefix + piece for prefix, piece in zip(["", *prefixes], pieces, strict=True)]
        sizes = [len(ids) for ids in self.vocabulary.encode(prefixed + prefixes)]
        prefixed_sizes, prefix_sizes = sizes[: len(pieces)], [0, *sizes[len(pieces) :]]
        return [size - prefix for size, prefix in zip(prefixed_sizes, prefix_sizes, strict=True)]

    @property
    def fingerprint(self) -> str:
        """Equal for two models whose token ids mean the same, such as RoBERTa base and large."""
        ids = self.vocabulary.encode([_FINGERPRINT_TEXT])
        return hashlib.sha256(repr(ids).encode()).hexdigest()[:16]

    def in_body(self, lengths: np.ndarray) -> np.ndarray:
        """A mask over concatenated windows: False for start and end tokens, by their position."""
        ends = np.cumsum(lengths)
        body = np.ones(int(lengths.sum()), dtype=bool)
        for offset in range(len(self._start)):
            body[ends - lengths + offset] = False
        for offset in range(len(self._end)):
            body[ends - 1 - offset] = False
        return body

    def starts_word(self, previous: int, token: int) -> bool:
        piece = self.vocabulary.piece(token)
        if "▁" in self._sample_pieces or "Ġ" in self._sample_pieces:  # word starts are marked
            return piece.startswith(("▁", "Ġ", "Ċ"))
        before = self.vocabulary.piece(previous)
        if "</w>" in self._sample_pieces:  # word ends are marked
            return before.endswith("</w>")
        return not piece.startswith("##") and not before.endswith("@@")

    @cached_property
    def _sample_pieces(self) -> str:
        return "".join(map(self.vocabulary.piece, self.vocabulary.encode(["a a"])[0]))

    def _split_into_windows(self, packed_ids: bytes) -> Tokens:
        size = len(packed_ids) // ID_BYTES
        if not size:
            return BLANK
        if size <= self._max_size:
            return Tokens((self._packed_start + packed_ids + self._packed_end,), size)
        if size > MAX_TOKENS or self._long_text == "skip":
            return _TOO_LONG
        ids = unpack_ids(packed_ids)
        if self._long_text == "truncate":
            return Tokens((self._window(ids[: self._max_size]),), self._max_size, "truncated")
        bounds = window_bounds(
            size, self._max_size, lambda cut: self.starts_word(ids[cut - 1], ids[cut])
        )
        windows = tuple(self._window(ids[start:end]) for start, end in pairwise(bounds))
        return Tokens(windows, size, "windowed")

    def _window(self, ids: list[int]) -> Window:
        return pack_ids(self._start + ids + self._end)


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


def input_limit(folder: Path) -> int:
    config = read_json(folder / "config.json")
    positions = config.get("max_position_embeddings") or config.get("n_positions") or 0
    if config.get("model_type") in _POSITIONS_START_AFTER_PADDING:
        positions -= config.get("pad_token_id", 1) + 1
    stated = read_json(folder / "tokenizer_config.json").get("model_max_length") or 0
    limits = [int(limit) for limit in (positions, stated) if 0 < limit <= 1_000_000]
    return min(limits, default=_DEFAULT_LIMIT)
