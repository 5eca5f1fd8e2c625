"""BERTScore for lists of texts, without Spark."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from bertscore_udf.errors import InputError, warn
from bertscore_udf.metric.arguments import as_list, as_pairs, as_references
from bertscore_udf.metric.baseline import Baseline, published_baseline, read_baseline_file
from bertscore_udf.metric.engine import Engine, Stream
from bertscore_udf.metric.explanation import Explanation, explain
from bertscore_udf.metric.idf import DocumentCounter, Idf, fitted
from bertscore_udf.metric.languages import UNKNOWN_LANGUAGE
from bertscore_udf.metric.recipe import make_recipe
from bertscore_udf.metric.rows import Pair
from bertscore_udf.metric.signature import Metric
from bertscore_udf.metric.texts import References, has_text
from bertscore_udf.metric.tokens import Tokenizer

Texts = Iterable[str | None]


class Scorer:
    """Loads an encoder once and scores lists of texts with it.

    `language=None` takes each row's language from `score(..., languages=)`. With `idf=True` the
    weights come from `idf_corpus`, or else from each call's references. `baseline` is the path of
    one of bert-score's baseline files.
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
    ) -> None:
        recipe = make_recipe(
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
        self._recipe, self._language = recipe, recipe.language or UNKNOWN_LANGUAGE
        self._given = (
            read_baseline_file(baseline, recipe.checkpoint, recipe.layer) if baseline else None
        )
        self._measured: dict[str, Baseline] = {}
        self._engine = Engine(recipe, device)
        for notice in self._engine.encoder.notices:
            warn(notice)
        self._idf = None
        if idf_corpus is not None:
            corpus = [as_references(item) for item in as_list(idf_corpus, "idf_corpus")]
            pairs = [Pair(None, item, self._language) for item in corpus]
            self._idf = fit_idf(pairs, self._engine.tokenizer)

    def score(
        self,
        candidates: Texts,
        references: Iterable[str | Texts | None],
        *,
        languages: Texts | None = None,
    ) -> pd.DataFrame:
        """A row for each candidate, in order. A reference is a text or a list of texts."""
        pairs = as_pairs(candidates, references, languages, self._language)
        if languages is not None and self._recipe.language is not None:
            raise InputError("To give each row its language, make the Scorer with language=None.")
        metric = self._metric(pairs)
        scores = score_in_order(Stream(self._engine, metric), pairs)
        scores.insert(0, "language", pd.Series([pair.language for pair in pairs], dtype=object))
        scores["reference_hash"] = [reference_hash(pair.references) for pair in pairs]
        scores["signature"] = pd.Series(metric.signature, index=scores.index, dtype=object)
        scores["idf_id"] = pd.Series([metric.idf and metric.idf.id] * len(pairs), dtype=object)
        if isinstance(candidates, pd.Series):
            scores.index = candidates.index  # so that df["f1"] = scores["f1"] lines up
        return scores

    def explain(self, candidate: str, reference: str | Texts) -> Explanation:
        """Each word's best match and its share of the score."""
        pairs = as_pairs([candidate], [reference], None, self._language)
        return explain(self._engine, self._metric(pairs), pairs[0])

    def _metric(self, pairs: Sequence[Pair]) -> Metric:
        idf = self._idf
        if self._recipe.idf and idf is None:
            idf = fit_idf(pairs, self._engine.tokenizer)
        languages = {pair.language for pair in pairs} if self._recipe.rescale else set()
        return Metric(self._recipe, idf, {each: self._baseline(each, pairs) for each in languages})

    def _baseline(self, language: str, pairs: Sequence[Pair]) -> Baseline | None:
        known = published_baseline(self._recipe.checkpoint.name, self._recipe.layer, language)
        if baseline := self._given or known or self._measured.get(language):
            return baseline
        # One reference a row: those of one row are not unrelated.
        baseline = self._engine.measure_baseline(
            next(filter(has_text, pair.references), None)
            for pair in pairs
            if pair.language == language
        )
        if baseline and not baseline.provisional:
            self._measured[language] = baseline
        return baseline


def fit_idf(pairs: Sequence[Pair], tokenizer: Tokenizer) -> Idf:
    times = Counter((pair.language, text) for pair in pairs for text in pair.references)
    counter = DocumentCounter(tokenizer)
    counter.add((language, text, count) for (language, text), count in times.items())
    return fitted(counter.counts())


def score_in_order(stream: Stream, pairs: Sequence[Pair]) -> pd.DataFrame:
    """Scores rows of one reference together, while its vectors are cached."""
    keys = np.fromiter((hash(pair.references) for pair in pairs), dtype=np.int64, count=len(pairs))
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(first[group], kind="stable")
    scores = stream.score([pairs[at] for at in order])
    return scores.take(np.argsort(order)).reset_index(drop=True)


def reference_hash(references: References) -> str | None:
    """Equal to the job's column of this name."""
    joined = "\x1f".join(text for text in references if text is not None and has_text(text))
    return hashlib.sha256(joined.encode(errors="replace")).hexdigest()[:16] if joined else None
