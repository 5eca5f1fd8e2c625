"""Finds and loads the NLI models, which the grader and the claims check share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from bertscore_udf.encoder.checkpoint import (
    Checkpoint,
    find_checkpoint,
    hash_of_hub_files,
    read_json,
)
from bertscore_udf.errors import InputError, RunError, listing

if TYPE_CHECKING:
    from bertscore_udf.encoder.entailment import EntailmentModel

MULTILINGUAL_MODEL = "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"
# The vocabulary size identifies a model family, even if the model was renamed.
_ENGLISH_VOCABULARIES = (28_996, 30_522, 50_265, 50_368, 128_100)  # BERT to DeBERTa-v3
_MULTILINGUAL_VOCABULARIES = (105_879, 119_547, 250_002, 251_000)  # mBERT, XLM-R, mDeBERTa


@dataclass(frozen=True)
class NliModel:
    """Describes an NLI model. It holds no weights: a process loads those once, on first use."""

    checkpoint: Checkpoint
    labels: tuple[int, int]  # the output indices of entailment and contradiction
    languages: tuple[str, ...] | None  # None where they are not known
    files_hash: str

    def knows(self, language: str) -> bool:
        return self.languages is None or language in self.languages

    def load(self, dtype: str, device: str | None) -> "EntailmentModel":
        return _loaded(self.checkpoint, self.labels, dtype, device)

    def classify(
        self, pairs: Sequence[tuple[str, str]], dtype: str, device: str | None
    ) -> list[list[float]]:
        """The probabilities of entailment and contradiction, for each premise and hypothesis."""
        probabilities = self.load(dtype, device).probabilities(pairs)
        if np.isnan(probabilities).any():  # NaN passes no threshold, so the row would look clean
            raise RunError(f"The NLI model overflowed in {dtype}. Use --dtype float32.")
        return list(probabilities.tolist())


def default_nli_models(
    language: str | None, english_model: str, many_languages: tuple[str, ...]
) -> list[str]:
    """Names the models that a language needs. `language` is None if each row names its own."""
    if language is None:
        return [english_model, MULTILINGUAL_MODEL]
    if language == "en":
        return [english_model]
    return [MULTILINGUAL_MODEL] if language in many_languages else []


def find_nli_model(
    name: str, flag: str, trust_remote_code: bool, many_languages: tuple[str, ...]
) -> NliModel:
    """Downloads and checks the model. If it is multilingual, it is used for `many_languages`."""
    try:
        checkpoint = find_checkpoint(name, None, trust_remote_code)
        config = read_json(checkpoint.folder() / "config.json")
    except (InputError, RunError) as error:
        raise type(error)(str(error).replace("--model", flag)) from None
    labels = {int(index): str(label).lower() for index, label in config.get("id2label", {}).items()}
    entailment, contradiction = (
        next((index for index, label in labels.items() if label.startswith(stem)), None)
        for stem in ("entail", "contradict")
    )
    if entailment is None or contradiction is None:
        raise InputError(
            f"The model {name} lacks the labels entailment and contradiction. Its config.json "
            f"has: {listing(labels.values(), 5) or 'none'}. Pass {flag} an NLI cross-encoder, "
            f"such as {MULTILINGUAL_MODEL}."
        )
    languages = None
    if config.get("vocab_size") in _MULTILINGUAL_VOCABULARIES:
        languages = many_languages
    elif config.get("vocab_size") in _ENGLISH_VOCABULARIES:
        languages = ("en",)
    files_hash = hash_of_hub_files(checkpoint) or checkpoint.revision
    return NliModel(checkpoint, (entailment, contradiction), languages, files_hash)


@lru_cache(maxsize=4)  # the grader and the claims check have up to two each
def _loaded(
    checkpoint: Checkpoint, labels: tuple[int, int], dtype: str, device: str | None
) -> "EntailmentModel":
    from bertscore_udf.encoder.entailment import EntailmentModel

    return EntailmentModel(checkpoint, labels, dtype, device)


def forget_models() -> None:
    _loaded.cache_clear()
