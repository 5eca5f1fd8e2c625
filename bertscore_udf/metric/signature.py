"""The signature: a readable list of everything that changes a score. Also compares two of them."""

import hashlib
from collections.abc import Iterable, Mapping

from bertscore_udf.metric.baseline import PUBLISHED, Baseline
from bertscore_udf.metric.settings import ScorerSettings

METRIC_VERSION = 1  # goes up when a change to this package moves a score
BERT_SCORE_VERSION = "0.3.12"  # what bert-score's release 0.3.13 reports as its version
_BASELINE, _NO_BASELINE = "baseline.", "missing"
_UNSETTLED_BASELINES = (_NO_BASELINE, "provisional")


def signature_parts(
    settings: ScorerSettings, baselines: Mapping[str, Baseline | None]
) -> dict[str, str]:
    labels = {
        f"{_BASELINE}{language}": baseline.label if baseline else _NO_BASELINE
        for language, baseline in sorted(baselines.items())
    }
    return settings_parts(settings) | labels


def signature_text(parts: Mapping[str, str]) -> str:
    # Published baselines follow from the other parts, so a new language leaves this as it is.
    return "|".join(f"{key}:{value}" for key, value in parts.items() if value != PUBLISHED)


def settings_parts(settings: ScorerSettings) -> dict[str, str]:
    return {
        "model": settings.checkpoint.name,
        "rev": settings.checkpoint.revision[:10],
        "layer": str(settings.layer),
        "dtype": settings.dtype,
        "long": settings.long_text,
        "refs": settings.references,
        "lang": settings.language or "per-row",
        "idf": "yes" if settings.idf else "no",
        "rescale": "yes" if settings.rescale else "no",
        **({"clean": "+".join(settings.clean)} if settings.clean else {}),
        "v": str(METRIC_VERSION),
    }


def encoder_key(settings: ScorerSettings) -> bytes:
    """A hash of everything that a token's best match depends on, except the tokens."""
    parts = settings.checkpoint.revision, settings.layer, settings.dtype, METRIC_VERSION
    return hashlib.sha256(repr(parts).encode()).digest()


def cleaning(steps: Iterable[str]) -> str:
    """Names the cleaning steps. It leaves out `reasoning`, which is the default."""
    return "+".join(step for step in steps if step != "reasoning") or "default"


def differences(ours: Mapping[str, str], theirs: Mapping[str, str]) -> list[str]:
    """Lists the parts that differ. A missing or provisional baseline is not a difference."""
    if "v" in ours and "v" in theirs:  # whole signatures, which omit `clean` if it is the default
        ours, theirs = (
            {**parts, "clean": cleaning(parts.get("clean", "").split("+"))}
            for parts in (ours, theirs)
        )
    keys = [key for key in ours if key in theirs and ours[key] != theirs[key]]
    if "rev" not in keys:  # the same files under another folder name
        keys = [key for key in keys if key != "model"]
    return [
        f"{key} ({ours[key]} against {theirs[key]})"
        for key in keys
        if not (
            key.startswith(_BASELINE)
            and any(side[key].startswith(_UNSETTLED_BASELINES) for side in (ours, theirs))
        )
    ]


def without_baselines(parts: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in parts.items() if not key.startswith(_BASELINE)}


def hash_code(
    model: str,
    num_layers: int,
    idf: object,
    rescale_with_baseline: bool,
    use_custom_baseline: bool,
    use_fast_tokenizer: bool = False,
) -> str:
    """bert-score's hash code, with the library versions whose scores this package reproduces."""
    rescaled = "-custom-rescaled" if use_custom_baseline else "-rescaled"
    return (
        f"{model}_L{num_layers}_{'idf' if idf else 'no-idf'}"
        f"_version={BERT_SCORE_VERSION}(hug_trans=4.46.3)"
        + (rescaled if rescale_with_baseline else "")
        + ("_fast-tokenizer" if use_fast_tokenizer else "")
    )
