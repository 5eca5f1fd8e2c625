"""Resolves the settings against the hub and the output. Whatever it refuses, it refuses early."""

import os
from dataclasses import dataclass, field, replace

from bertscore_udf.config import PREVIOUS, Config
from bertscore_udf.errors import InputError
from bertscore_udf.metric.baseline import Baseline, read_baseline_file
from bertscore_udf.metric.checkpoint import find_checkpoint
from bertscore_udf.metric.idf import Idf
from bertscore_udf.metric.languages import language_code
from bertscore_udf.metric.models import short_name
from bertscore_udf.metric.recipe import Recipe, make_recipe
from bertscore_udf.metric.signature import recipe_parts
from bertscore_udf.record import RunRecord, Threshold, require_one_scorer
from bertscore_udf.storage import statistics
from bertscore_udf.storage.delta import Tables
from bertscore_udf.storage.runs import Runs

EVERY_LANGUAGE = "*"
_RULES = ("layer", "dtype", "long_text", "references", "idf", "rescale")


@dataclass(frozen=True)
class Plan:
    """The scorer, as far as it is known before the input has been read."""

    recipe: Recipe
    idf: Idf | None = None
    baselines: dict[str, Baseline] = field(default_factory=dict)
    threshold: Threshold | None = None


def recipe_for(config: Config) -> Recipe:
    return make_recipe(
        model=config.model,
        revision=config.revision,
        language=None if config.language_column else config.language,
        trust_remote_code=config.trust_remote_code,
        **{rule: getattr(config, rule) for rule in _RULES},
    )


def make_plan(config: Config, recipe: Recipe | None, tables: Tables) -> Plan:
    """Without a recipe, the scorer is that of the run which --like names."""
    if recipe is None:
        plan = _like(_earlier_run(config, tables), config, tables)
    else:
        idf = statistics.load_idf(tables, config.idf_from, recipe) if config.idf_from else None
        plan = Plan(recipe, idf, _given_baselines(config, recipe, tables))
    if config.threshold:
        threshold = statistics.load_threshold(tables, config.threshold)
        name = f"the threshold {threshold.threshold_id}"
        require_one_scorer(recipe_parts(plan.recipe), threshold.signature_parts, name)
        plan = replace(plan, threshold=threshold)
    plan.recipe.checkpoint.folder()  # so that a failed download leaves no half-made run
    return plan


def _earlier_run(config: Config, tables: Tables) -> RunRecord:
    runs = Runs(tables)
    if config.like != PREVIOUS:
        return runs.complete(config.need("like"))
    if not (series := runs.series(config.series)):
        raise InputError(f'The series "{config.series}" has no complete run yet. Drop --like.')
    return series[-1]


def _given_baselines(config: Config, recipe: Recipe, tables: Tables) -> dict[str, Baseline]:
    files = [each for each in config.baseline if os.path.exists(each) or {"/", "."} & set(each)]
    if files and (config.language_column or len(config.baseline) > 1):
        raise InputError("A baseline file holds one language. Pass it alone, with --language.")
    if files:
        return {EVERY_LANGUAGE: read_baseline_file(files[0], recipe.checkpoint, recipe.layer)}
    found = statistics.load_baselines(tables, config.baseline, recipe)
    if found and recipe.language and set(found) != {recipe.language}:
        raise InputError(
            f"The baseline is for {', '.join(found)}, but --language is {recipe.language}."
        )
    return found


def _like(run: RunRecord, config: Config, tables: Tables) -> Plan:
    recipe, given = run.scorer_recipe, config.model_fields_set
    checkpoint = recipe.checkpoint
    asked = {rule: (getattr(config, rule), getattr(recipe, rule)) for rule in _RULES}
    asked["language"] = (language_code(config.language), recipe.language)
    asked["language_column"] = (True, recipe.language is None)
    if checkpoint.local or config.revision:  # a folder may have moved, or changed
        model = config.model or checkpoint.source
        checkpoint = find_checkpoint(
            model, config.revision or checkpoint.revision, config.trust_remote_code
        )
        asked["revision"] = (checkpoint.revision, recipe.checkpoint.revision)
    else:
        asked["model"] = (short_name(config.model or ""), checkpoint.name)
    if clashes := [key for key, (ours, theirs) in asked.items() if key in given and ours != theirs]:
        raise InputError(
            f'--like takes the scorer of "{run.run_id}", which differs from these settings in: '
            f"{', '.join(clashes)}. Drop them, or drop --like."
        )
    if recipe.language is None and not config.language_column:
        raise InputError(f'"{run.run_id}" has a language for each row. Pass --language-column.')
    # Trust is given on the command line, never by a table.
    checkpoint = replace(
        checkpoint, name=recipe.checkpoint.name, trust_remote_code=config.trust_remote_code
    )
    recipe = replace(recipe, checkpoint=checkpoint)
    idf = (
        statistics.load_idf(tables, run.idf_id, recipe) if run.idf_digests and run.idf_id else None
    )
    return Plan(recipe, idf, {lang: b for lang, b in run.scorer_baselines.items() if b})
