"""Puts many rows' questions to the NLI model in shared batches, and keeps the answers for reuse.

What a row asks next depends on the model's last answer. So a row's grading is a generator: it
yields the pairs that it needs, and is sent their probabilities.
"""

import hashlib
import struct
from collections.abc import Callable, Generator, Sequence
from typing import NamedTuple, TypeVar

Result = TypeVar("Result")
TextPair = tuple[str, str]  # the premise and the hypothesis


class Verdict(NamedTuple):
    entailment: float
    contradiction: float


Steps = Generator[list[TextPair], list[Verdict], Result]
Classifier = Callable[[list[TextPair]], Sequence[Sequence[float]]]
_TAG_BYTES, _VERDICT = 8, struct.Struct("<2f")


class VerdictCache:
    """One row's verdicts, stored beside its BERTScore matches.

    An entry is a tag and a masked verdict. Both the tag and the mask are a hash of the model and
    the two texts, so an entry fits only the same work, and is unreadable without the texts.
    """

    def __init__(self, model_id: str, stored: bytes | None) -> None:
        self._model_id, self._stored = model_id, stored or b""
        self._entries: dict[TextPair, bytes] = {}

    @property
    def entries(self) -> bytes:
        """The entries of the verdicts that this run used."""
        return b"".join(self._entries.values())

    def get(self, pair: TextPair) -> Verdict | None:
        tag, mask = self._tag_and_mask(pair)
        masked = self._stored.partition(tag)[2][: _VERDICT.size]
        return Verdict(*_VERDICT.unpack(_xor(masked, mask))) if len(masked) == len(mask) else None

    def put(self, pair: TextPair, verdict: Verdict) -> None:
        tag, mask = self._tag_and_mask(pair)
        self._entries[pair] = tag + _xor(_VERDICT.pack(*verdict), mask)

    def _tag_and_mask(self, pair: TextPair) -> tuple[bytes, bytes]:
        secret = ascii((self._model_id, *pair)).encode()
        digest = hashlib.shake_128(secret).digest(_TAG_BYTES + _VERDICT.size)
        return digest[:_TAG_BYTES], digest[_TAG_BYTES:]


def run_together(
    rows: Sequence[Steps[Result]], caches: Sequence[VerdictCache], classify: Classifier
) -> list[Result]:
    results: dict[int, Result] = {}
    known: dict[TextPair, Verdict] = {}
    replies: dict[int, list[Verdict] | None] = dict.fromkeys(range(len(rows)))
    while replies:
        requests: dict[int, list[TextPair]] = {}
        for index, reply in replies.items():
            try:
                requests[index] = next(rows[index]) if reply is None else rows[index].send(reply)
            except StopIteration as finished:
                results[index] = finished.value
        asked = [(pair, caches[index]) for index, pairs in requests.items() for pair in pairs]
        for pair, cache in asked:
            stored_verdict = cache.get(pair)
            if stored_verdict:
                known[pair] = stored_verdict
        new_pairs = list(dict.fromkeys(pair for pair, _ in asked if pair not in known))
        if new_pairs:
            for pair, probabilities in zip(new_pairs, classify(new_pairs), strict=True):
                known[pair] = Verdict(*probabilities)
        for pair, cache in asked:
            cache.put(pair, known[pair])
        replies = {index: [known[pair] for pair in pairs] for index, pairs in requests.items()}
    return [results[index] for index in range(len(rows))]


def _xor(data: bytes, mask: bytes) -> bytes:
    return bytes(a ^ b for a, b in zip(data, mask, strict=True))
