"""The settings that change a score, resolved: a pinned encoder and the rules to apply."""

from dataclasses import asdict, dataclass
from typing import Any, Literal, get_args

from bertscore_udf.encoder.checkpoint import Checkpoint, find_checkpoint
from bertscore_udf.errors import InputError
from bertscore_udf.metric.languages import language_code
from bertscore_udf.metric.models import default_layer, default_model

Dtype = Literal["float32", "bfloat16", "float16"]
LongText = Literal["window", "truncate", "skip"]
ReferenceRule = Literal["best", "pooled"]
# The settings that need no resolving: they keep the value that the user gave.
RULES = ("layer", "dtype", "long_text", "references", "idf", "rescale", "clean")


@dataclass(frozen=True)
class ScorerSettings:
    checkpoint: Checkpoint
    layer: int
    language: str | None  # None where each row names its own
    dtype: str
    long_text: str
    references: str
    idf: bool
    rescale: bool
    clean: tuple[str, ...] = ()  # as --clean was given

    @property
    def model_key(self) -> tuple[Checkpoint, int, str, str]:
        """The arguments of `LoadedModel.load`, which also serve as a cache key."""
        return self.checkpoint, self.layer, self.dtype, self.long_text

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "ScorerSettings":
        typed: dict[str, Any] = {
            "checkpoint": Checkpoint(**fields["checkpoint"]),
            "clean": tuple(fields.get("clean", ())),
        }
        return cls(**fields | typed)


def resolve_settings(
    *,
    model: str | None,
    language: str | None,
    idf: bool,
    rescale: bool,
    layer: int | None = None,
    revision: str | None = None,
    dtype: str = "float32",
    long_text: str = "window",
    references: str = "best",
    trust_remote_code: bool = False,
    clean: tuple[str, ...] = (),
) -> ScorerSettings:
    for name, value, choices in (
        ("dtype", dtype, get_args(Dtype)),
        ("long_text", long_text, get_args(LongText)),
        ("references", references, get_args(ReferenceRule)),
    ):
        if value not in choices:
            raise InputError(f'{name} is "{value}". It must be one of: {", ".join(choices)}.')
    checkpoint = find_checkpoint(str(model or default_model(language)), revision, trust_remote_code)
    language = None if language is None else language_code(language)
    layer = default_layer(checkpoint.name) if layer is None else layer
    if layer is None:
        raise InputError(
            f"No default layer is known for {checkpoint.name}. Pass --layer (layer= in Python), "
            f"from 0 to {checkpoint.depth}; about three quarters of the depth is usual."
        )
    if not 0 <= layer <= checkpoint.depth:
        raise InputError(
            f"Layer {layer} is outside {checkpoint.name}, which has {checkpoint.depth} layers. "
            f"Pass --layer from 0 to {checkpoint.depth}."
        )
    return ScorerSettings(
        checkpoint, layer, language, dtype, long_text, references, idf, rescale, clean
    )
