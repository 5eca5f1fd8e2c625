"""A readable name for all that changes a score, and whether two such names can be compared."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from bertscore_udf.metric.baseline import PUBLISHED, Baseline
from bertscore_udf.metric.idf import Idf
from bertscore_udf.metric.recipe import Recipe

METRIC_VERSION = 1  # goes up when a change to this package moves a score
_NO_BASELINE = "missing"


@dataclass(frozen=True)
class Metric:
    """All that turns a pair of texts into its scores."""

    recipe: Recipe
    idf: Idf | None = None
    baselines: Mapping[str, Baseline | None] = field(default_factory=dict)

    @cached_property
    def parts(self) -> dict[str, str]:
        labels = {
            f"baseline.{language}": baseline.label if baseline else _NO_BASELINE
            for language, baseline in sorted(self.baselines.items())
        }
        return recipe_parts(self.recipe) | labels

    @cached_property
    def signature(self) -> str:
        # Published baselines follow from the other parts, so a new language leaves this as it is.
        return "|".join(f"{key}:{value}" for key, value in self.parts.items() if value != PUBLISHED)

    @property
    def bert_score_hash(self) -> str:
        custom = any(
            baseline and baseline.source != PUBLISHED for baseline in self.baselines.values()
        )
        return bert_score_hash(self.recipe, custom)


def recipe_parts(recipe: Recipe) -> dict[str, str]:
    return {
        "model": recipe.checkpoint.name,
        "rev": recipe.checkpoint.revision[:10],
        "layer": str(recipe.layer),
        "dtype": recipe.dtype,
        "long": recipe.long_text,
        "refs": recipe.references,
        "lang": recipe.language or "per-row",
        "idf": "yes" if recipe.idf else "no",
        "rescale": "yes" if recipe.rescale else "no",
        "v": str(METRIC_VERSION),
    }


def differences(ours: Mapping[str, str], theirs: Mapping[str, str]) -> list[str]:
    """The parts that differ. A language that only one side has is no difference."""
    keys = [key for key in ours if key in theirs and ours[key] != theirs[key]]
    if "rev" not in keys:  # the same files under another folder name
        keys = [key for key in keys if key != "model"]
    return [f"{key} ({ours[key]} against {theirs[key]})" for key in keys]


def bert_score_hash(recipe: Recipe, custom_baseline: bool) -> str:
    """bert-score's own code for these settings, at the versions whose scores we reproduce."""
    weighting = "idf" if recipe.idf else "no-idf"
    rescaled = ("-custom-rescaled" if custom_baseline else "-rescaled") if recipe.rescale else ""
    versions = "version=0.3.12(hug_trans=4.46.3)"  # its release 0.3.13 calls itself 0.3.12
    return f"{recipe.checkpoint.name}_L{recipe.layer}_{weighting}_{versions}{rescaled}"
