"""Which NLI model checks the claims of which language, and at which thresholds."""

from typing import NamedTuple

from bertscore_udf.metric.nli import MULTILINGUAL_MODEL, NliModel, find_nli_model

ENGLISH_MODEL = "cross-encoder/nli-MiniLM2-L6-H768"
_XNLI = ("ar", "bg", "de", "el", "en", "es", "fr", "hi", "ru", "sw", "th", "tr", "ur", "vi", "zh")


class Thresholds(NamedTuple):
    """Thresholds on the NLI model's probabilities, chosen with benchmarks/claims.py."""

    contradicted: float  # contradiction above this
    lacking: float  # entailment below this: unsupported, or omitted
    added: float  # or below this, where the answer entails the evidence and only adds to it


THRESHOLDS = Thresholds(0.8, 0.02, 0.2)


def find_models(
    name: str | None, language: str | None, trust_remote_code: bool
) -> tuple[NliModel, ...]:
    """Downloads and checks the models. `language` is None if the rows have a language column."""
    usual = [ENGLISH_MODEL] if language in ("en", None) else []
    usual += [MULTILINGUAL_MODEL] if language != "en" and language in (*_XNLI, None) else []
    return tuple(
        find_nli_model(model, "--claims-model", trust_remote_code, _XNLI)
        for model in ([name] if name else usual)
    )
