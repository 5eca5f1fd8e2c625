"""BERTScore for lists of texts, without Spark."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import pandas as pd

from bertscore_udf.config import SignalSettings
from bertscore_udf.encoder.model import LoadedModel
from bertscore_udf.encoder.texts import References, has_text
from bertscore_udf.errors import InputError, warn
from bertscore_udf.metric.alignment import ALIGNMENT
from bertscore_udf.metric.arguments import as_list, as_pairs, as_references
from bertscore_udf.metric.baseline import Baseline
from bertscore_udf.metric.claims import CLAIM_NUMBERS, ClaimChecker
from bertscore_udf.metric.corpus import ListCorpus
from bertscore_udf.metric.explanation import Explanation
from bertscore_udf.metric.fit import FittedScorer, fit
from bertscore_udf.metric.languages import UNKNOWN_LANGUAGE
from bertscore_udf.metric.pair_scorer import PairScorer
from bertscore_udf.metric.rows import Pair
from bertscore_udf.metric.settings import resolve_settings
from bertscore_udf.scoring_task import ScoringTask, explained
from bertscore_udf.signals.base import Signal
from bertscore_udf.signals.claims import Claims
from bertscore_udf.signals.correct import Correct
from bertscore_udf.signals.facts import FactChecks

Texts = Iterable[str | None]
_ROWS_PER_CLAIMS_CALL = 2_000


class Scorer:
    """Loads an encoder once and scores lists of texts. It pickles without the weights.

    Args:
        model: A hub name or a folder. The default is bert-score's for the language.
        layer: The layer to match at. The default is bert-score's for the model.
        language: The language of all rows, or None to pass `languages` with each call.
        idf: Weigh rare words more, by the references of each call.
        rescale: Rescale so that unrelated texts score 0.
        long_text: `window`, `truncate` or `skip` a text that the encoder cannot take whole.
        references: Score against the `best` of several references, or all of them `pooled`.
        dtype: `float32`, `float16` or `bfloat16`.
        device: `cpu`, `cuda` or `cuda:N`. The default is a GPU if there is one.
        revision: The model's branch, tag or commit.
        idf_corpus: References to count IDF over once, for all calls.
        baseline: The path of one of bert-score's baseline files.
        trust_remote_code: Let the model's repository run its own code.
        claims: Judge each sentence with an entailment model. Adds the columns `support` and
            `coverage`, and the flags `contradicted`, `unsupported`, `omitted` and `unchecked`.
        claims_model: An NLI cross-encoder, as a hub name or a folder. It implies `claims`.
    """

    def __init__(
        self,
        model: str | None = None,
        *,
        layer: int | None = None,
        language: str | None = "en",
        idf: bool = False,
        rescale: bool = True,
        long_text: str = "window",
        references: str = "best",
        dtype: str = "float32",
        device: str | None = None,
        revision: str | None = None,
        idf_corpus: Iterable[str | Texts | None] | None = None,
        baseline: str | None = None,
        trust_remote_code: bool = False,
        claims: bool = False,
        claims_model: str | None = None,
    ) -> None:
        settings = resolve_settings(
            model=model,
            layer=layer,
            language=language,
            idf=idf or idf_corpus is not None,
            rescale=rescale,
            long_text=long_text,
            references=references,
            dtype=dtype,
            revision=revision,
            trust_remote_code=trust_remote_code,
        )
        if idf_corpus is not None and language is None:
            raise InputError("An idf_corpus has one language. Pass language= with it.")
        self._settings, self._language = settings, settings.language or UNKNOWN_LANGUAGE
        self._device, self._start = device, FittedScorer.unfitted(settings, baseline or None)
        self._measured: dict[str, Baseline] = {}
        self._checker = (
            ClaimChecker.for_scorer(settings, claims_model and str(claims_model))
            if claims or claims_model
            else None
        )
        for notice in self._model.encoder.notices:
            warn(notice)
        if idf_corpus is not None:
            items = as_list(idf_corpus, "idf_corpus")
            pairs = [Pair(None, as_references(item), self._language) for item in items]
            counted = ListCorpus(pairs, self._model, settings).count_idf([self._language])
            self._start = replace(self._start, idf=counted)

    def score(
        self,
        candidates: Texts,
        references: Iterable[str | Texts | None],
        *,
        languages: Texts | None = None,
    ) -> pd.DataFrame:
        """Returns a pandas DataFrame with a row for each candidate, in order.

        Args:
            candidates: The model's outputs. A Series' index is kept.
            references: For each candidate, a text or a list of texts.
            languages: Each row's language, for a scorer made with `language=None`.
        """
        pairs = as_pairs(candidates, references, languages, self._language)
        if languages is not None and self._settings.language is not None:
            raise InputError("To give each row its language, make the Scorer with language=None.")
        fitted = self._fit(pairs)
        align = self._checker is not None
        scores = PairScorer(self._model, fitted, align=align).score_grouped(pairs)
        if self._checker:
            _add_claims(scores, self._checker, str(self._model.encoder.device))
        scores.insert(0, "language", pd.Series([pair.language for pair in pairs], dtype=object))
        scores["reference_hash"] = [reference_hash(pair.references) for pair in pairs]
        scores["signature"] = pd.Series(fitted.signature, index=scores.index, dtype=object)
        scores["idf_id"] = pd.Series([fitted.idf_id] * len(pairs), dtype=object)
        if isinstance(candidates, pd.Series):
            scores.index = candidates.index  # so that df["f1"] = scores["f1"] lines up
        return scores

    def explain(
        self,
        candidate: str,
        reference: str | Texts,
        *,
        question: str = "",
        grader: str | None = None,
        tolerance: float | None = None,
    ) -> Explanation:
        """Returns `correct` with its reason, and each word's best match and share of the score.

        Args:
            candidate: The model's output.
            reference: A text or a list of texts.
            question: What was asked, for the grader.
            grader: `entailment`, which is the default and loads a second model; `words`; or an
                NLI model.
            tolerance: Figures this close are equal: 0.01 is 1%.
        """
        settings = SignalSettings.checked({"grader": grader, "tolerance": tolerance})
        pairs = as_pairs([candidate], [reference], None, self._language)
        signals: list[Signal] = [*FactChecks.configured(settings, self._settings)]
        signals += [Claims(self._checker)] if self._checker else []
        signals += Correct.configured(settings, self._settings)
        return explained(
            ScoringTask(self._model, self._fit(pairs), signals),
            pairs[0]._replace(question=question),
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_model"}

    @cached_property
    def _model(self) -> LoadedModel:
        return LoadedModel.load(*self._settings.model_key, self._device)

    def _fit(self, pairs: Sequence[Pair]) -> FittedScorer:
        corpus = ListCorpus(pairs, self._model, self._settings, self._measured)
        fitted = fit(self._start, corpus, sorted({pair.language for pair in pairs}))
        for language, baseline in fitted.baselines.items():
            if baseline and not baseline.provisional:
                self._measured[language] = baseline
        return fitted


def _add_claims(scores: pd.DataFrame, checker: ClaimChecker, device: str) -> None:
    alignments = scores.pop(ALIGNMENT).dropna()
    numbers_by_row = {}
    for start in range(0, len(alignments), _ROWS_PER_CLAIMS_CALL):
        block = alignments.iloc[start : start + _ROWS_PER_CLAIMS_CALL]
        checked_rows = checker.check(list(block), device)
        for row, checked in zip(block.index, checked_rows, strict=True):
            scores["flags"].iloc[row].extend(checked.flags)
            numbers_by_row[row] = checked.numbers
    for name in CLAIM_NUMBERS:
        column = {row: numbers.get(name) for row, numbers in numbers_by_row.items()}
        scores[name] = pd.Series(column, dtype=float)


def reference_hash(references: References) -> str | None:
    """Gives the same value as the job's column `reference_hash`."""
    joined = "\x1f".join(text for text in references if text is not None and has_text(text))
    return hashlib.sha256(joined.encode(errors="replace")).hexdigest()[:16] if joined else None
