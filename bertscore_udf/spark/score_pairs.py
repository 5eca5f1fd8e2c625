"""Both passes on any DataFrame."""

from collections.abc import Sequence

from pyspark.sql import DataFrame

from bertscore_udf.checks.facts import FactChecks
from bertscore_udf.errors import InputError
from bertscore_udf.metric.baseline import published_baseline, read_baseline_file
from bertscore_udf.metric.recipe import make_recipe
from bertscore_udf.metric.signature import Metric
from bertscore_udf.names import fold
from bertscore_udf.spark.baseline_pass import measure_baselines
from bertscore_udf.spark.columns import Columns
from bertscore_udf.spark.idf_pass import fit_idf
from bertscore_udf.spark.placement import place
from bertscore_udf.spark.scoring import ADDED_COLUMNS, Scoring
from bertscore_udf.spark.survey import MAX_LANGUAGES, require_few_languages


def score_pairs(
    df: DataFrame,
    candidate_column: str = "candidate",
    reference_column: str = "reference",
    *,
    language: str = "en",
    language_column: str | None = None,
    model: str | None = None,
    layer: int | None = None,
    revision: str | None = None,
    idf: bool = True,
    rescale: bool = True,
    baseline: str | None = None,
    dtype: str = "float32",
    long_text: str = "window",
    references: str = "best",
    lexical: bool = False,
    fact_checks: bool = True,
    required_terms: Sequence[str] = (),
    banned_terms: Sequence[str] = (),
    device: str | None = None,
    partitions: int | None = None,
    trust_remote_code: bool = False,
    prefix: str = "",
) -> DataFrame:
    """The same rows, in another order, with the score columns added.

    IDF and baselines are fitted now. The scoring is lazy and runs again at each action, so write
    or cache the result before you use it twice, and filter `df` first.
    """
    columns = Columns(df, "the DataFrame")
    candidate = columns.text(candidate_column, "candidate_column=")
    texts = columns.texts(reference_column, "reference_column=")
    if taken := [
        name for name in df.columns if fold(name) in {fold(prefix + c) for c in ADDED_COLUMNS}
    ]:
        raise InputError(f'The DataFrame has a column "{taken[0]}" already. Pass prefix="bs_".')
    if isinstance(required_terms, str) or isinstance(banned_terms, str):
        raise InputError("required_terms and banned_terms must be lists, not one string.")
    recipe = make_recipe(
        model=model,
        language=None if language_column else language,
        layer=layer,
        revision=revision,
        dtype=dtype,
        long_text=long_text,
        references=references,
        idf=idf,
        rescale=rescale,
        trust_remote_code=trust_remote_code,
    )
    tag = columns.language(language_column, recipe.language, "language_column=")
    pairs = df.select(tag.alias("language"), texts.alias("references"))
    rows = {
        r[0]: r[1] for r in pairs.groupBy("language").count().limit(MAX_LANGUAGES + 1).collect()
    }
    require_few_languages(list(rows))
    placement = place(df.sparkSession, sum(rows.values()), partitions, device)

    given = read_baseline_file(baseline, recipe.checkpoint, recipe.layer) if baseline else None
    baselines = {
        each: given or published_baseline(recipe.checkpoint.name, recipe.layer, each)
        for each in (rows if rescale else ())
    }
    unknown = [each for each, found in baselines.items() if found is None]
    baselines |= measure_baselines(pairs, recipe, unknown, placement)
    metric = Metric(recipe, fit_idf(pairs, recipe) if idf else None, baselines)
    checks = FactChecks(fact_checks, required_terms, banned_terms, references == "pooled")
    return Scoring(metric, placement, checks, lexical).apply(df, candidate, texts, tag, prefix)
