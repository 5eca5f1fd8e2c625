"""A corpus of references in memory, for counting IDF and measuring baselines."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from bertscore_udf.encoder.model import LoadedModel
from bertscore_udf.encoder.texts import has_text
from bertscore_udf.metric.baseline import Baseline, unrelated_pairs
from bertscore_udf.metric.columns import MEASURES
from bertscore_udf.metric.fit import FittedScorer
from bertscore_udf.metric.idf import Idf, count_documents, idf_from_counts
from bertscore_udf.metric.pair_scorer import PairScorer
from bertscore_udf.metric.rows import Pair
from bertscore_udf.metric.settings import ScorerSettings
from bertscore_udf.metric.statuses import OK


@dataclass(frozen=True)
class ListCorpus:
    pairs: Sequence[Pair]
    model: LoadedModel
    settings: ScorerSettings
    measured: dict[str, Baseline] = field(default_factory=dict)  # baselines of earlier calls

    def count_idf(self, languages: Sequence[str]) -> Idf:
        wanted = (pair for pair in self.pairs if pair.language in languages)
        times = Counter((pair.language, text) for pair in wanted for text in pair.references)
        distinct = ((language, text, count) for (language, text), count in times.items())
        return idf_from_counts(count_documents(distinct, self.model.tokenizer))

    def measure_baselines(self, languages: Sequence[str]) -> dict[str, Baseline | None]:
        return {
            language: self.measured.get(language) or self._measure(language)
            for language in languages
        }

    def _measure(self, language: str) -> Baseline | None:
        # Only a row's first reference is used, because its references are related to one another.
        reference_lists = (pair.references for pair in self.pairs if pair.language == language)
        first_references = (
            next(filter(has_text, references), None) for references in reference_lists
        )
        return measure_baseline(first_references, self.model, self.settings)


def measure_baseline(
    references: Iterable[str | None], model: LoadedModel, settings: ScorerSettings
) -> Baseline | None:
    pairs = [Pair(one, (other,), "") for one, other in unrelated_pairs(references)]
    raw = FittedScorer(replace(settings, idf=False, rescale=False))
    scores = PairScorer(model, raw).score(pairs)
    scores = scores[scores["status"] == OK]
    precision, recall, f1 = (round(float(scores[name].mean()), 6) for name in MEASURES)
    # The mean is NaN without pairs, and 1 if all texts have the same tokens. Neither can rescale.
    if not max(precision, recall, f1) < 1:
        return None
    return Baseline(precision, recall, f1, "measured", len(scores))
