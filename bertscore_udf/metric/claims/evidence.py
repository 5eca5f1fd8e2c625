"""Picks a sentence's evidence: the few sentences of the other text that its tokens matched."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from bertscore_udf.encoder.texts import normalised
from bertscore_udf.metric.alignment import AlignedText, Alignment
from bertscore_udf.metric.claims.sentences import split_sentences

_MOST_SENTENCES = 6
# The best-matching sentence is always evidence. A further one needs this share of the matches.
_LEAST_SHARE = 0.03
# To bound the cost, further sentences are added only while the evidence stays within this many
# characters, and within this multiple of the sentence's length, scaled up for a longer other text.
_MOST_CHARACTERS, _MOST_TIMES = 900, 2.5
_REACHED = 0.15  # a sentence is reached if it receives this many matches per token

# votes[a][b] is the number of tokens of sentence a whose best match is in the other text's b.
_Votes = dict[int, dict[int, int]]


class Evidenced(NamedTuple):
    sentence: str
    evidence: str
    places: list[int]  # the indices of the evidence among the other text's sentences
    is_equal: bool  # the other text has this very sentence
    is_reached: bool  # enough of the other text's tokens have their best match in this sentence


class _Sentences(NamedTuple):
    texts: list[str]
    of_token: np.ndarray  # per token: the index of its sentence


def pick_evidence(alignment: Alignment, pooled: bool) -> tuple[list[Evidenced], list[Evidenced]]:
    """Returns the candidate's sentences, and the reference's unless the references are pooled."""
    candidate = _sentences(alignment.candidate, alignment)
    reference = _sentences(alignment.reference, alignment)
    forward = _votes(alignment.candidate, candidate, reference)
    backward = _votes(alignment.reference, reference, candidate)
    candidate_evidence = _evidenced(candidate, reference, forward, backward)
    reference_evidence = [] if pooled else _evidenced(reference, candidate, backward, forward)
    return candidate_evidence, reference_evidence


def _sentences(text: AlignedText, alignment: Alignment) -> _Sentences:
    texts: list[str] = []
    of_token = []
    for passage, size in zip(text.passages, text.sizes, strict=True):
        pieces = split_sentences(normalised(passage), alignment.language)
        counts = alignment.tokenizer.token_counts(pieces) if len(pieces) > 1 else [size]
        piece_of_token = np.searchsorted(np.cumsum(counts[:-1]), np.arange(size), side="right")
        of_token.append(piece_of_token + len(texts))
        scored_pieces = pieces[: piece_of_token[-1] + 1]  # a truncated text loses the others
        texts += (" ".join(piece.split()) for piece in scored_pieces)
    return _Sentences(texts, np.concatenate(of_token))


def _votes(text: AlignedText, sentences: _Sentences, other: _Sentences) -> _Votes:
    matched = text.place >= 0
    keys = sentences.of_token[matched] * len(other.texts) + other.of_token[text.place[matched]]
    distinct, counts = np.unique(keys, return_counts=True)
    votes: _Votes = defaultdict(dict)
    for key, count in zip(distinct.tolist(), counts.tolist(), strict=True):
        votes[key // len(other.texts)][key % len(other.texts)] = count
    return votes


def _evidenced(
    sentences: _Sentences, other: _Sentences, votes: _Votes, reverse_votes: _Votes
) -> list[Evidenced]:
    max_length_ratio = _MOST_TIMES * max(1.0, len(other.of_token) / len(sentences.of_token))
    sizes = np.bincount(sentences.of_token, minlength=len(sentences.texts))
    received = Counter[int]()
    for counts in reverse_votes.values():
        received.update(counts)
    # The sentences that are the first choice of some sentence in the other text.
    top_targets = {
        max(counts, key=counts.__getitem__) for counts in reverse_votes.values() if counts
    }
    index_of_text = {text: index for index, text in enumerate(other.texts)}

    def evidenced(index: int, text: str) -> Evidenced:
        if text in index_of_text:
            return Evidenced(text, text, [index_of_text[text]], True, True)
        max_characters = min(_MOST_CHARACTERS, max_length_ratio * len(text))
        places = _evidence_places(votes.get(index, {}), other.texts, max_characters)
        evidence = " ".join(other.texts[place] for place in places)
        is_reached = index in top_targets or received[index] >= _REACHED * sizes[index]
        return Evidenced(text, evidence, places, False, is_reached)

    return [evidenced(index, text) for index, text in enumerate(sentences.texts)]


def _evidence_places(counts: dict[int, int], texts: list[str], max_characters: float) -> list[int]:
    first, *others = sorted(counts, key=lambda index: -counts[index])[:_MOST_SENTENCES] or [0]
    taken, characters_left = [first], max_characters - len(texts[first])
    for index in others:
        has_enough_matches = counts[index] >= _LEAST_SHARE * sum(counts.values())
        if has_enough_matches and len(texts[index]) <= characters_left:
            taken.append(index)
            characters_left -= len(texts[index])
    return sorted(taken)
