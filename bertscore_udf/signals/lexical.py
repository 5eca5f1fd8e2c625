"""BLEU and chrF from sacrebleu (0 to 100), and ROUGE F-measures for any script (0 to 1)."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

from sacrebleu.metrics import BLEU, CHRF

from bertscore_udf.config import SignalSettings
from bertscore_udf.metric.settings import ScorerSettings
from bertscore_udf.signals.base import Batch, Measurement, Signal
from bertscore_udf.signals.words import words_of

LEXICAL = {
    "bleu": "sentence BLEU",
    "chrf": "chrF",
    "rouge1": "ROUGE-1",
    "rouge2": "ROUGE-2",
    "rougeL": "ROUGE-L",
}
BLEU_STATISTICS = 10  # two lengths, then matches and totals for four n-gram orders

_BLEU_TOKENIZERS = {"zh": "zh", **dict.fromkeys(["ja", "th", "lo", "km", "my"], "char")}
_CHRF = CHRF()


class Lexical(Signal):
    name = "lexical"
    numbers = LEXICAL
    is_pure = True
    measures_empty_answers = True

    @classmethod
    def configured(cls, settings: SignalSettings, scorer: ScorerSettings) -> list["Lexical"]:
        return [cls()] if settings.lexical else []

    def measure(self, batch: Batch) -> list[Measurement]:
        return [
            lexical_scores(answer.candidate, answer.references, answer.language)
            for answer in batch.answers
        ]


def lexical_scores(candidate: str, references: Sequence[str], language: str) -> Measurement:
    """The row's scores, and its share of a corpus BLEU."""
    bleu = _bleu(_BLEU_TOKENIZERS.get(language, "13a")).sentence_score(candidate, references)
    words = words_of(candidate)
    rouges = zip(*(_rouge(words, words_of(reference)) for reference in references), strict=True)
    scores = [bleu.score, _CHRF.sentence_score(candidate, references).score, *map(max, rouges)]
    statistics = [bleu.sys_len, bleu.ref_len, *bleu.counts, *bleu.totals]
    return Measurement(dict(zip(LEXICAL, scores, strict=True)), bleu_statistics=statistics)


def corpus_bleu(summed: Sequence[int]) -> float:
    matches, totals = list(summed[2:6]), list(summed[6:])
    return BLEU.compute_bleu(matches, totals, summed[0], summed[1], smooth_method="exp").score


@cache
def _bleu(tokenizer: str) -> BLEU:
    return BLEU(tokenize=tokenizer, effective_order=True)


def _rouge(ours: list[str], theirs: list[str]) -> list[float]:
    def grams(words: list[str], n: int) -> Counter[tuple[str, ...]]:
        return Counter(zip(*(words[start:] for start in range(n)), strict=False))

    size = len(ours) + len(theirs)
    shared = [(grams(ours, n) & grams(theirs, n)).total() for n in (1, 2)]
    counts = zip([*shared, _longest_common(ours, theirs)], [size, size - 2, size], strict=True)
    return [2 * common / total if common else 0.0 for common, total in counts]


def _longest_common(ours: list[str], theirs: list[str]) -> int:
    """Length of the longest common subsequence, by the bit-parallel algorithm."""
    places: dict[str, int] = {}
    for index, word in enumerate(theirs):
        places[word] = places.get(word, 0) | 1 << index
    row = everything = (1 << len(theirs)) - 1
    for word in ours:
        matched = row & places.get(word, 0)
        row = ((row + matched) | (row - matched)) & everything
    return len(theirs) - row.bit_count()
