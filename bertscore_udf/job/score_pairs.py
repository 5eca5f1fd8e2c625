"""`score_pairs`: BERTScore as columns of any DataFrame, a stream included."""

import inspect
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from bertscore_udf.config import SignalSettings
from bertscore_udf.errors import InputError, warn
from bertscore_udf.metric.fit import FittedScorer, fit
from bertscore_udf.metric.settings import resolve_settings
from bertscore_udf.rows.logs.cleaning import clean_text
from bertscore_udf.rows.names import fold
from bertscore_udf.rows.profile import MAX_LANGUAGES, require_few_languages
from bertscore_udf.rows.request import Wanted
from bertscore_udf.signals import enabled_signals
from bertscore_udf.spark.balance import Balancer
from bertscore_udf.spark.corpus import FrameCorpus
from bertscore_udf.spark.inputs.columns import Columns, language_of
from bertscore_udf.spark.placement import Placement, place, with_scoring_resources
from bertscore_udf.spark.udf import ADDED_COLUMNS, ScoringUdf

if TYPE_CHECKING:
    from bertscore_udf.runs import Run

_INPUTS = ("_bertscore_candidate", "_bertscore_references", "_bertscore_language")


def score_pairs(
    df: DataFrame,
    candidate_column: str = "candidate",
    reference_column: str = "reference",
    *,
    like: "Run | None" = None,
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
    claims: bool = False,
    claims_model: str | None = None,
    grader: str = "words",
    tolerance: float | None = None,
    prompt_column: str | None = None,
) -> DataFrame:
    """Returns the same rows, perhaps in another order, with the score columns added.

    Without `like`, IDF and baselines are fitted now. The scoring is lazy and runs again at each
    action, so filter `df` first, and write or cache the result before you use it twice.

    Args:
        df: A Spark DataFrame, which may be a stream.
        candidate_column: The model's output.
        reference_column: The trusted text, or a list of them.
        like: A run from `run` or `open_run`, whose encoder, IDF, baselines and cleaning are
            used as they are. No Spark action runs on `df`.
        language: The language of all rows.
        language_column: Each row's language.
        model: A hub name or a folder. The default is bert-score's for the language.
        layer: The layer to match at. The default is bert-score's for the model.
        revision: The model's branch, tag or commit.
        idf: Weigh rare words more.
        rescale: Rescale so that unrelated texts score 0.
        baseline: The path of one of bert-score's baseline files.
        dtype: `float32`, `float16` or `bfloat16`.
        long_text: `window`, `truncate` or `skip` a text that the encoder cannot take whole.
        references: Of several references, the `best` counts, `all` are required, or they are
            passages, which are `pooled`.
        lexical: Also compute BLEU, chrF and ROUGE.
        fact_checks: Flag differing numbers, dates and negations.
        required_terms: Terms that the candidate must have if the reference has them.
        banned_terms: Terms that the candidate must not have.
        device: `cpu`, `cuda` or `cuda:N`. The default is the task's GPU, if any.
        partitions: How many scoring tasks to run.
        trust_remote_code: Let the model's repository run its own code.
        prefix: Goes before the name of each added column.
        claims: Judge each sentence with an entailment model. The results are in `signals`,
            `flags` and `checks`.
        claims_model: An NLI cross-encoder, as a hub name or a folder. It implies `claims`.
        grader: What gives `correct`, `outcome` and `reason`: `words`; `entailment`, which is more
            exact and loads a second model; or an NLI model.
        tolerance: Figures this close are equal: 0.01 is 1%.
        prompt_column: Each row's question, for the grader.
    """
    if not hasattr(df, "sparkSession"):
        raise InputError(
            "score_pairs takes a Spark DataFrame. For pandas, use "
            'Scorer().score(df["candidate"], df["reference"]).'
        )
    columns, names = Columns(df, "the DataFrame"), _added_names(df, prefix)
    candidate = columns.value(Wanted(candidate_column, "candidate_column="))
    texts = columns.value(Wanted(reference_column, "reference_column=", "texts"))
    question = (
        columns.value(Wanted(prompt_column, "prompt_column=")) if prompt_column else F.lit("")
    )
    if isinstance(required_terms, str) or isinstance(banned_terms, str):
        raise InputError("required_terms and banned_terms must be lists, not one string.")
    options: dict[str, Any] = {"model": model, "layer": layer, "revision": revision, "idf": idf}
    options |= {
        "rescale": rescale,
        "dtype": dtype,
        "long_text": long_text,
        "references": "best" if references == "all" else references,
    }
    options |= {"language": None if language_column else language}
    if like is not None:
        asked = _changed(options | {"baseline": baseline, "language_column": language_column})
        scorer = _scorer_of(like, asked, trust_remote_code)
        if scorer.settings.language is None:
            language_column = language_column or like.record.config.language_column or "language"
    else:
        settings = resolve_settings(**options, trust_remote_code=trust_remote_code)
        scorer = FittedScorer.unfitted(settings, baseline or None)
    settings, placement = scorer.settings, Placement(None, device)
    tag = F.lit(settings.language)
    if language_column:
        tag = language_of(columns.value(Wanted(language_column, "language_column=")))
    # As columns, so that a path into JSON is followed once.
    df = df.withColumns(
        dict(zip(_INPUTS, (*_cleaned(candidate, texts, settings.clean), tag), strict=True))
    )
    candidate, texts, tag = map(F.col, _INPUTS)

    if like is None and not df.isStreaming:
        pairs = df.select(tag.alias("language"), texts.alias("references"))
        rows: dict[str, int] = dict(
            pairs.groupBy("language").count().limit(MAX_LANGUAGES + 1).collect()
        )
        require_few_languages(list(rows))
        placement = place(df.sparkSession, sum(rows.values()), partitions, device)
        scorer = fit(scorer, FrameCorpus(pairs, settings, placement), list(rows))
        df = Balancer(df, candidate, texts).tasks(placement.tasks or 1)
    else:
        if like is None:
            scorer = _fit_without_rows(scorer)
        df = df.repartition(partitions, F.xxhash64(texts)) if partitions else df
    terms = {"required_terms": tuple(required_terms), "banned_terms": tuple(banned_terms)}
    switches = {"lexical": lexical, "fact_checks": fact_checks, "claims": claims or None}
    grading = {"grader": grader, "tolerance": tolerance, "references": references}
    chosen = SignalSettings.checked({**switches, **terms, **grading, "claims_model": claims_model})
    signals = enabled_signals(chosen, settings)
    udf = ScoringUdf(scorer, placement, signals)
    scored = udf.apply(df, names, candidate, texts, language=tag, question=question)
    return with_scoring_resources(scored.drop(*_INPUTS))


def _cleaned(candidate: Column, texts: Column, steps: Sequence[str]) -> tuple[Column, Column]:
    """Only for a run that was given --clean. Otherwise the texts are scored as they are."""
    if steps in ((), ("none",)):
        return candidate, texts

    def clean(lists: pd.Series) -> pd.Series:
        cleaned = [
            [each and clean_text(each, ("reasoning", *steps)) for each in own] for own in lists
        ]
        return pd.Series(cleaned, dtype=object)

    udf = F.pandas_udf(clean, "array<string>")  # type: ignore[call-overload]
    return udf(F.array(candidate))[0], udf(texts)


def _added_names(df: DataFrame, prefix: str) -> dict[str, str]:
    names = {column: prefix + column for column in ADDED_COLUMNS}
    # A user's table often has these names, and the scores are of use without the two.
    for column in ("outcome", "reason"):
        if fold(names[column]) in map(fold, df.columns):
            taken = names.pop(column)
            warn(f'The DataFrame keeps its column "{taken}". For the grader\'s, pass prefix="bs_".')
    for own in df.columns:
        if fold(own) in map(fold, names.values()):
            raise InputError(f'The DataFrame has a column "{own}" already. Pass prefix="bs_".')
    return names


def _changed(arguments: dict[str, Any]) -> dict[str, Any]:
    usual = inspect.signature(score_pairs).parameters
    return {k: value for k, value in arguments.items() if value not in (None, usual[k].default)}


def _scorer_of(run: "Run", asked: dict[str, Any], trust_remote_code: bool) -> FittedScorer:
    from bertscore_udf.runs import Run

    if not isinstance(run, Run):
        raise InputError("like= takes a run: pass like=open_run(output, run_id).")
    return run._fitted_scorer(like=run.run_id, trust_remote_code=trust_remote_code, **asked)


class _Stream:
    """A corpus that cannot be read ahead."""

    def count_idf(self, languages: Sequence[str]) -> NoReturn:
        raise _cannot_fit("IDF", "idf=False")

    def measure_baselines(self, languages: Sequence[str]) -> NoReturn:
        raise _cannot_fit("A baseline", "rescale=False")


def _fit_without_rows(start: FittedScorer) -> FittedScorer:
    language = start.settings.language
    if language is None and start.settings.rescale and not start.settings.idf:
        raise _cannot_fit("Each language's baseline", "rescale=False")
    return fit(start, _Stream(), [language] if language else [])


def _cannot_fit(what: str, way_out: str) -> InputError:
    return InputError(
        f"{what} is fitted on all references first, and a stream has no end. Pass "
        f"like=open_run(output, run_id) to use a stored run's scorer, or pass {way_out}."
    )
