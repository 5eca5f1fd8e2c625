"""Pass 1 and the baselines: from a plan to the whole metric."""

import json
from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from bertscore_udf.errors import listing, warn
from bertscore_udf.metric.baseline import FEWEST_REFERENCES, Baseline, published_baseline
from bertscore_udf.metric.idf import Idf
from bertscore_udf.metric.signature import Metric
from bertscore_udf.spark.baseline_pass import measure_baselines
from bertscore_udf.spark.idf_pass import fit_idf
from bertscore_udf.spark.placement import place
from bertscore_udf.stages.claim import Claim
from bertscore_udf.stages.plan import EVERY_LANGUAGE, Plan
from bertscore_udf.storage import statistics


def fit_metric(claim: Claim, plan: Plan, pairs: DataFrame, languages: Sequence[str]) -> Metric:
    idf, baselines = None, {}
    if plan.recipe.idf:
        with claim.stage("idf", listing(languages, 10)):
            idf = _idf(claim, plan, pairs, languages)
    if plan.recipe.rescale:
        with claim.stage("baselines", listing(languages, 10)):
            baselines = _baselines(claim, plan, pairs, languages)
    metric = Metric(plan.recipe, idf, baselines)
    claim.note(
        signature=metric.signature,
        signature_parts=metric.parts,
        bert_score_hash=metric.bert_score_hash,
        idf_id=idf.id if idf else None,
        idf_digests=idf.digests if idf else {},
        baselines=json.dumps({language: b and vars(b) for language, b in baselines.items()}),
    )
    if plan.threshold:
        plan.threshold.rule_for(claim.record)  # refuses another baseline before the encoder's bill
    return metric


def _idf(claim: Claim, plan: Plan, pairs: DataFrame, languages: Sequence[str]) -> Idf:
    given = plan.idf or Idf({})
    new = [language for language in languages if language not in given.languages]
    if not new:
        return given
    if plan.idf:
        warn(f"The given IDF lacks {', '.join(new)}. That is counted from this run's references.")
    idf = given.extended(fit_idf(pairs.where(F.col("language").isin(new)), plan.recipe))
    statistics.save_idf(claim.tables, idf, plan.recipe)
    return idf


def _baselines(
    claim: Claim, plan: Plan, pairs: DataFrame, languages: Sequence[str]
) -> dict[str, Baseline | None]:
    recipe, record, tables = plan.recipe, claim.record, claim.tables
    # Languages that --like knows and tonight lacks stay in, so that the signature stays too.
    found: dict[str, Baseline | None] = {
        k: b for k, b in plan.baselines.items() if k != EVERY_LANGUAGE
    }
    for language in languages:
        published = published_baseline(recipe.checkpoint.name, recipe.layer, language)
        found[language] = found.get(language) or plan.baselines.get(EVERY_LANGUAGE) or published
    if all(found.values()):
        return found
    stored = statistics.reusable_baselines(tables, recipe, record.generation)
    found = {language: baseline or stored.get(language) for language, baseline in found.items()}
    unknown = [language for language, baseline in found.items() if baseline is None]
    placement = place(tables.spark, record.rows, claim.config.partitions, claim.config.device)
    for language, baseline in measure_baselines(pairs, recipe, unknown, placement).items():
        found[language] = baseline
        if baseline is None:
            warn(
                f'No baseline for "{language}": none is published, and measuring one takes '
                f"{FEWEST_REFERENCES} distinct references. Its rescaled scores are null; read "
                "raw_f1, or pass --no-rescale."
            )
            continue
        statistics.save_baseline(tables, baseline, recipe, language, record.generation)
        if baseline.texts_are_alike:
            warn(
                f'The "{language}" references are nearly all alike: any two score '
                f"{baseline.f1:.3f}. Rescaled scores will swing widely; consider --no-rescale."
            )
        if baseline.provisional:
            warn(
                f'The baseline for "{language}" is provisional ({baseline.pairs} pairs). '
                "To compare a later run with this one, score it with --like."
            )
    return found
