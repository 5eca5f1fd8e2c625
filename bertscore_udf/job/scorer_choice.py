"""The scorer that the options and the rows' language ask for. Bad options are refused here."""

import os
from dataclasses import replace

from bertscore_udf.config import PREVIOUS, ScorerOptions
from bertscore_udf.config.scorer import settings_for
from bertscore_udf.encoder.checkpoint import Checkpoint, hash_of_hub_files
from bertscore_udf.errors import InputError
from bertscore_udf.metric.fit import FittedScorer
from bertscore_udf.metric.languages import PER_ROW
from bertscore_udf.metric.settings import ScorerSettings
from bertscore_udf.store import statistics
from bertscore_udf.store.files import local_copy
from bertscore_udf.store.new_record import RunIdentity
from bertscore_udf.store.record import RunRecord
from bertscore_udf.store.runs import Runs
from bertscore_udf.store.scorers import stored_scorer
from bertscore_udf.store.tables import Tables


def is_known_unread(options: ScorerOptions, identity: RunIdentity) -> bool:
    """Whether the encoder is, so that a fault in it can be named before the input is read."""
    return bool(options.model or options.names_language or options.like or identity.to_update)


def choose_scorer(
    tables: Tables, options: ScorerOptions, identity: RunIdentity, language: str = PER_ROW
) -> FittedScorer:
    if run := identity.to_update or (
        options.like and run_to_copy(Runs(tables), options.like, identity)
    ):
        start = stored_scorer(tables, run, options, "--update" if identity.to_update else "--like")
        if not identity.to_update:  # a language that had no baseline may get one now
            start = replace(start, baselines={k: b for k, b in start.baselines.items() if b})
        start.settings.checkpoint.folder()  # so that a failed download leaves no half-made run
        return start
    settings = settings_for(options, language)
    settings.checkpoint.folder()
    settings = replace(
        settings, checkpoint=_under_its_first_revision(settings.checkpoint, Runs(tables))
    )
    return _with_given_statistics(tables, options, settings)


def for_the_rows(
    tables: Tables,
    options: ScorerOptions,
    identity: RunIdentity,
    given: FittedScorer | None,
    language: str,
) -> FittedScorer:
    """`given` was chosen before the rows' language was known."""
    if given is None:
        return choose_scorer(tables, options, identity, language)
    own = given.settings.language or PER_ROW
    if options.like and not options.language_column and own != language:
        raise InputError(
            f'"{options.like}" has a language for each row. Pass --language-column.'
            if own == PER_ROW
            else f'"{options.like}" was scored as {own}, and these rows are not. Drop --like.'
        )
    if options.like or options.names_language or identity.to_update:
        return given
    settings = replace(given.settings, language=None if language == PER_ROW else language)
    return _with_given_statistics(tables, options, settings)


def _under_its_first_revision(checkpoint: Checkpoint, runs: Runs) -> Checkpoint:
    """A hub commit that changes only a README must not start a new scale."""
    if checkpoint.local:
        return checkpoint
    checkpoint = replace(checkpoint, files_hash=hash_of_hub_files(checkpoint))
    for earlier in dict.fromkeys(run.scorer_settings.checkpoint for run in reversed(runs.all())):
        is_same_model = not earlier.local and earlier.name == checkpoint.name
        if is_same_model and checkpoint.files_hash == (
            earlier.files_hash or hash_of_hub_files(earlier)
        ):
            return replace(checkpoint, revision=earlier.revision, commit=checkpoint.revision)
    return checkpoint


def run_to_copy(runs: Runs, like: str, identity: RunIdentity) -> RunRecord:
    if like != PREVIOUS:
        return runs.complete(like)
    earlier = runs.before(identity.series, identity.date, identity.started_at)
    if not (earlier := [run for run in earlier if run.run_id != identity.run_id]):
        raise InputError(
            f'The series "{identity.series}" has no complete run before {identity.date}. '
            "Drop --like."
        )
    return earlier[-1]


def _with_given_statistics(
    tables: Tables, options: ScorerOptions, settings: ScorerSettings
) -> FittedScorer:
    idf = statistics.load_idf(tables, options.idf_from, settings) if options.idf_from else None
    files = [each for each in options.baseline if os.path.exists(each) or {"/", "."} & set(each)]
    if files and (options.language_column or len(options.baseline) > 1):
        raise InputError("A baseline file holds one language. Pass it alone, with --language.")
    if files:
        with local_copy(files[0], "The baseline file", tables.spark) as file:
            return FittedScorer(settings, idf, FittedScorer.unfitted(settings, file).baselines)
    found = statistics.load_baselines(tables, options.baseline, settings)
    if found and settings.language and set(found) != {settings.language}:
        raise InputError(
            f"The baseline is for {', '.join(found)}, but --language is {settings.language}."
        )
    return FittedScorer(settings, idf, found)
