"""bert-score's class and its function."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from bertscore_udf.encoder.model import LoadedModel
from bertscore_udf.encoder.texts import MAX_TOKENS
from bertscore_udf.encoder.tokens import Tokenizer
from bertscore_udf.errors import InputError, warn
from bertscore_udf.metric.arguments import as_list, as_pairs, as_references
from bertscore_udf.metric.baseline import published_baseline, read_baseline_file
from bertscore_udf.metric.corpus import ListCorpus
from bertscore_udf.metric.fit import FittedScorer
from bertscore_udf.metric.idf import Weights
from bertscore_udf.metric.pair_scorer import PairScorer
from bertscore_udf.metric.rows import Pair
from bertscore_udf.metric.settings import resolve_settings
from bertscore_udf.metric.signature import hash_code
from bertscore_udf.metric.statuses import OK

# These attributes are read-only: once the encoder is loaded, a new value would have no effect.
_FIXED = {
    *("model_type", "num_layers", "all_layers", "lang", "device", "use_fast_tokenizer"),
    *("rescale_with_baseline", "baseline_path"),
}
_BERT_SCORE_TERMS = {
    "--layer (layer= in Python)": "num_layers",
    "--layer": "num_layers",
    "--model": "model_type",
    "pass --trust-remote-code": "use bertscore_udf.Scorer(trust_remote_code=True)",
    "or measure one with `bertscore baseline`": "or use bertscore_udf.Scorer, which measures one",
}


@contextmanager
def _in_bert_scores_terms() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        message = str(error)
        for our_term, bert_score_term in _BERT_SCORE_TERMS.items():
            message = message.replace(our_term, bert_score_term)
        raise InputError(message) from None


class _GivenWeights:
    def __init__(self, by_token: Mapping[int, float]) -> None:
        self._by_token = by_token

    def weights(self, language: str, ids: np.ndarray) -> np.ndarray:
        return np.array([self._by_token[token] for token in ids.tolist()], dtype=float)


class BERTScorer:
    """bert-score's class of this name. It pickles without the weights.

    Args:
        model_type: A hub name or a folder. The default is bert-score's for `lang`.
        num_layers: The layer to match at. The default is bert-score's for the model.
        batch_size: Ignored: batches are sized by tokens.
        nthreads: Ignored.
        all_layers: Return scores for every layer.
        idf: Weigh rare words more.
        idf_sents: The references to count IDF over.
        device: A torch device. The default is a GPU if there is one.
        lang: Chooses the default model, and the baseline.
        rescale_with_baseline: Rescale so that unrelated texts score 0.
        baseline_path: A baseline file, in place of the published baseline.
        use_fast_tokenizer: Tokenize as bert-score then does. RoBERTa's scores differ.
    """

    def __init__(
        self,
        model_type: str | None = None,
        num_layers: int | None = None,
        batch_size: int = 64,
        nthreads: int = 4,
        all_layers: bool = False,
        idf: bool = False,
        idf_sents: Sequence[str] | None = None,
        device: str | torch.device | None = None,
        lang: str | None = None,
        rescale_with_baseline: bool = False,
        baseline_path: str | None = None,
        use_fast_tokenizer: bool = False,
    ) -> None:
        if lang is None and (model_type is None or rescale_with_baseline):
            raise InputError("Pass lang: it chooses the default model, and the baseline.")
        if not isinstance(model_type, (str, os.PathLike, type(None))):
            raise InputError(
                f"model_type is a {type(model_type).__name__}, but must be a hub name or a folder. "
                "Save the model and its tokenizer with save_pretrained, and pass that folder."
            )
        with _in_bert_scores_terms():
            self._settings = resolve_settings(
                model=model_type,
                layer=0 if all_layers and num_layers is None else num_layers,
                language=lang or "en",
                idf=bool(idf),
                rescale=rescale_with_baseline,
                long_text="truncate",
            )
            self.model_type = os.fspath(model_type or self._settings.checkpoint.name)
            self.num_layers, self.all_layers = self._settings.layer, all_layers
            self.lang, self.idf = lang, bool(idf)
            self.batch_size, self.nthreads = batch_size, nthreads
            self.rescale_with_baseline, self.baseline_path = rescale_with_baseline, baseline_path
            self.use_fast_tokenizer = use_fast_tokenizer
            depth = self._settings.checkpoint.depth
            self._layers = range(depth + 1) if all_layers else [self.num_layers]
            self._device = None if device is None else str(device)
            self._baselines = [self._baseline(layer) for layer in self._layers]
            self.device = str(self._model.encoder.device)
        self._weights: Weights | None = None
        if idf_sents is not None:
            self.compute_idf(idf_sents)

    def __setattr__(self, name: str, value: object) -> None:
        if name in _FIXED and vars(self).get(name, value) != value:
            raise AttributeError(f"{name} cannot be changed. Make a new BERTScorer with it.")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_model"}

    @property
    def hash(self) -> str:
        """bert-score's code for these settings."""
        is_custom = self.baseline_path is not None
        rules = self.idf, self.rescale_with_baseline, is_custom, self.use_fast_tokenizer
        return hash_code(self.model_type, self.num_layers, *rules)

    @cached_property
    def _model(self) -> LoadedModel:
        return self._load(self.num_layers)

    def _load(self, layer: int) -> LoadedModel:
        settings = replace(self._settings, layer=layer)
        model = LoadedModel.load(*settings.model_key, self._device)
        if not self.use_fast_tokenizer:
            return model
        return replace(model, tokenizer=Tokenizer(settings.checkpoint, "truncate", fast=True))

    def compute_idf(self, sents: Sequence[str]) -> None:
        """Counts IDF for all later calls.

        Args:
            sents: The references.
        """
        pairs = [Pair(None, as_references(item), "") for item in as_list(sents, "idf_sents")]
        corpus = ListCorpus([_truncated(pair) for pair in pairs], self._model, self._settings)
        self._weights = corpus.count_idf([""])

    def score(
        self,
        cands: Sequence[str],
        refs: Sequence[str] | Sequence[Sequence[str]],
        verbose: bool = False,
        batch_size: int = 64,
        return_hash: bool = False,
    ) -> Any:
        """Returns precision, recall and F1 as three tensors.

        Args:
            cands: The model's outputs.
            refs: For each candidate, a text or a list of texts.
            verbose: Ignored.
            batch_size: Ignored: batches are sized by tokens.
            return_hash: Also return bert-score's hash code.
        """
        pairs = [_truncated(pair) for pair in as_pairs(cands, refs, None, "")]
        if self.idf and self._weights is None:
            raise InputError("idf=True needs a corpus. Pass idf_sents, or call compute_idf first.")
        layers = zip(self._layers, self._baselines, strict=True)
        by_layer = np.stack(
            [(self._raw(pairs, layer) - baseline) / (1 - baseline) for layer, baseline in layers]
        )
        scores = torch.from_numpy(by_layer if self.all_layers else by_layer[0]).float().unbind(-1)
        return (scores, self.hash) if return_hash else scores

    def _raw(self, pairs: list[Pair], layer: int) -> np.ndarray:
        settings = replace(self._settings, layer=layer, rescale=False)
        model = self._model if layer == self.num_layers else self._load(layer)
        weights = self._weights if self.idf else None
        scores = PairScorer(model, FittedScorer(settings), weights=weights).score_grouped(pairs)
        unscored = scores["status"][scores["status"] != OK].value_counts().to_dict()
        if unscored:
            warn(f"Some rows have a raw score of 0, as in bert-score: {unscored}.")
        return np.asarray(scores[["precision", "recall", "f1"]].fillna(0.0))

    def _baseline(self, layer: int) -> np.ndarray:
        if not self.rescale_with_baseline:
            return np.zeros(3)
        checkpoint, language = self._settings.checkpoint, self._settings.language or ""
        baseline = (
            published_baseline(checkpoint.name, layer, language)
            if self.baseline_path is None
            else read_baseline_file(self.baseline_path, checkpoint, layer)
        )
        if baseline:
            return np.array(baseline.values)
        raise InputError(
            f"No baseline is known for {self.model_type}, layer {layer}, language {self.lang}. "
            "Pass baseline_path, or use bertscore_udf.Scorer, which measures one."
        )


def score(
    cands: Sequence[str],
    refs: Sequence[str] | Sequence[Sequence[str]],
    model_type: str | None = None,
    num_layers: int | None = None,
    verbose: bool = False,
    idf: bool | Mapping[int, float] = False,
    device: str | torch.device | None = None,
    batch_size: int = 64,
    nthreads: int = 4,
    all_layers: bool = False,
    lang: str | None = None,
    return_hash: bool = False,
    rescale_with_baseline: bool = False,
    baseline_path: str | None = None,
    use_fast_tokenizer: bool = False,
) -> Any:
    """Returns precision, recall and F1 as three tensors.

    Args:
        cands: The model's outputs.
        refs: For each candidate, a text or a list of texts.
        model_type: A hub name or a folder. The default is bert-score's for `lang`.
        num_layers: The layer to match at. The default is bert-score's for the model.
        verbose: Ignored.
        idf: Weigh rare words more, by `refs`; or a weight for each token id.
        device: A torch device. The default is a GPU if there is one.
        batch_size: Ignored: batches are sized by tokens.
        nthreads: Ignored.
        all_layers: Return scores for every layer.
        lang: Chooses the default model, and the baseline.
        return_hash: Also return bert-score's hash code.
        rescale_with_baseline: Rescale so that unrelated texts score 0.
        baseline_path: A baseline file, in place of the published baseline.
        use_fast_tokenizer: Tokenize as bert-score then does. RoBERTa's scores differ.
    """
    pairs = as_pairs(cands, refs, None, "")
    references: Any = [pair.references for pair in pairs]
    scorer = BERTScorer(
        model_type,
        num_layers,
        all_layers=all_layers,
        idf=bool(idf),
        idf_sents=references if idf and not isinstance(idf, Mapping) else None,
        device=device,
        lang=lang,
        rescale_with_baseline=rescale_with_baseline,
        baseline_path=baseline_path,
        use_fast_tokenizer=use_fast_tokenizer,
    )
    if isinstance(idf, Mapping):
        scorer._weights = _GivenWeights(idf)
    candidates: Any = [pair.candidate for pair in pairs]
    return scorer.score(candidates, references, return_hash=return_hash)


def _truncated(pair: Pair) -> Pair:
    """bert-score takes a text of any length, and reads only its start."""
    candidate, *references = (
        text and text.strip()[: MAX_TOKENS // 2] for text in (pair.candidate, *pair.references)
    )
    return Pair(candidate, tuple(references), pair.language)
