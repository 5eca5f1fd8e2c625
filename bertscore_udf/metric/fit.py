"""The one place where IDF and baselines are fitted."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from bertscore_udf.errors import warn
from bertscore_udf.metric.baseline import (
    PUBLISHED,
    Baseline,
    published_baseline,
    read_baseline_file,
)
from bertscore_udf.metric.idf import Idf
from bertscore_udf.metric.settings import ScorerSettings
from bertscore_udf.metric.signature import hash_code, signature_parts, signature_text

_EVERY_LANGUAGE = "*"


@dataclass(frozen=True)
class FittedScorer:
    """The settings, IDF and baselines. It holds no model weights, so its pickle is small."""

    settings: ScorerSettings
    idf: Idf | None = None
    baselines: Mapping[str, Baseline | None] = field(default_factory=dict)

    @classmethod
    def unfitted(cls, settings: ScorerSettings, baseline_file: str | None = None) -> "FittedScorer":
        if baseline_file is None:
            return cls(settings)
        baseline = read_baseline_file(baseline_file, settings.checkpoint, settings.layer)
        return cls(settings, baselines={_EVERY_LANGUAGE: baseline})

    @cached_property
    def parts(self) -> dict[str, str]:
        return signature_parts(self.settings, self.baselines)

    @property
    def signature(self) -> str:
        return signature_text(self.parts)

    @property
    def idf_id(self) -> str | None:
        return self.idf.id if self.idf else None

    @property
    def bert_score_hash(self) -> str:
        sources = {baseline.source for baseline in self.baselines.values() if baseline}
        settings, is_custom = self.settings, bool(sources - {PUBLISHED})
        name = settings.checkpoint.name
        return hash_code(name, settings.layer, settings.idf, settings.rescale, is_custom)


class Corpus(Protocol):
    """The references for IDF and baselines: a list in memory, or a DataFrame."""

    def count_idf(self, languages: Sequence[str]) -> Idf: ...

    def measure_baselines(self, languages: Sequence[str]) -> Mapping[str, Baseline | None]: ...


def fit(
    start: FittedScorer,
    corpus: Corpus,
    languages: Sequence[str],
    stage: Callable[[str], AbstractContextManager[object]] = nullcontext,
) -> FittedScorer:
    """Fits IDF and baselines for those of the languages that `start` has none for."""
    idf, baselines = None, {}
    if start.settings.idf:
        with stage("idf"):
            idf = _fit_idf(start.idf, corpus, languages)
    if start.settings.rescale:
        with stage("baselines"):
            baselines = _fit_baselines(start, corpus, languages)
    return FittedScorer(start.settings, idf, baselines)


def _fit_idf(given: Idf | None, corpus: Corpus, languages: Sequence[str]) -> Idf:
    if given is None:
        return corpus.count_idf(languages)
    new = [language for language in languages if language not in given.languages]
    if not new:
        return given
    warn(f"The given IDF lacks {', '.join(new)}. That is counted from this run's references.")
    return Idf({**corpus.count_idf(new).languages, **given.languages})


def _fit_baselines(
    start: FittedScorer, corpus: Corpus, languages: Sequence[str]
) -> dict[str, Baseline | None]:
    # A language of `start` is kept even if it has no rows, so that the signature does not change.
    baselines = dict(start.baselines)
    from_file = baselines.pop(_EVERY_LANGUAGE, None)
    model, layer = start.settings.checkpoint.name, start.settings.layer
    for language in languages:
        baselines[language] = (
            baselines.get(language) or from_file or published_baseline(model, layer, language)
        )
    unknown = [language for language in languages if baselines[language] is None]
    if unknown:
        baselines |= corpus.measure_baselines(unknown)
    return baselines
