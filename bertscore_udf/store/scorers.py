"""Rebuilds the fitted scorer of a stored run."""

from dataclasses import replace

from bertscore_udf.config import ScorerOptions
from bertscore_udf.encoder.checkpoint import find_checkpoint
from bertscore_udf.encoder.hub import short_name
from bertscore_udf.errors import InputError
from bertscore_udf.metric.fit import FittedScorer
from bertscore_udf.metric.languages import language_code
from bertscore_udf.metric.settings import RULES
from bertscore_udf.metric.signature import cleaning
from bertscore_udf.store.record import RunRecord
from bertscore_udf.store.statistics import load_idf
from bertscore_udf.store.tables import Tables


def stored_scorer(
    tables: Tables, run: RunRecord, options: ScorerOptions, flag: str = "--like"
) -> FittedScorer:
    """Refuses an option that was given and differs from the run's."""
    settings, given = run.scorer_settings, options.model_fields_set
    checkpoint = settings.checkpoint
    asked = {rule: (options.rule(rule), getattr(settings, rule)) for rule in RULES}
    asked["clean"] = (cleaning(options.clean), cleaning(settings.clean))
    asked["language"] = (language_code(options.language), settings.language)
    asked["language_column"] = (True, settings.language is None)
    if checkpoint.local or options.revision:  # a folder may have moved, or changed
        model, revision = (
            options.model or checkpoint.source,
            options.revision or checkpoint.revision,
        )
        checkpoint = find_checkpoint(model, revision, options.trust_remote_code)
        is_same_commit = checkpoint.revision == settings.checkpoint.commit
        checkpoint = settings.checkpoint if is_same_commit else checkpoint
        asked["revision"] = (checkpoint.revision, settings.checkpoint.revision)
    else:
        asked["model"] = (short_name(options.model or ""), checkpoint.name)
    if clashes := [key for key, (ours, theirs) in asked.items() if key in given and ours != theirs]:
        raise InputError(
            f'{flag} takes the scorer of "{run.run_id}", which differs from these settings in: '
            f"{', '.join(clashes)}. Drop them, or drop {flag}."
        )
    # Trust is given by the user each time, never by a table.
    checkpoint = replace(
        checkpoint, name=settings.checkpoint.name, trust_remote_code=options.trust_remote_code
    )
    settings = replace(settings, checkpoint=checkpoint)
    idf = load_idf(tables, run.idf_id, settings) if run.idf_digests and run.idf_id else None
    return FittedScorer(settings, idf, run.scorer_baselines)
