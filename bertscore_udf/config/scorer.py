"""From the options that a user gives to a pinned scorer. It loads no torch."""

from bertscore_udf.config.sections import ScorerOptions
from bertscore_udf.metric.languages import PER_ROW
from bertscore_udf.metric.settings import RULES, ScorerSettings, resolve_settings


def settings_for(options: ScorerOptions, rows_language: str = "en") -> ScorerSettings:
    """`rows_language` is used if no option names a language."""
    language = options.language if options.names_language else rows_language
    return resolve_settings(
        model=options.model,
        revision=options.revision,
        language=None if options.language_column or language == PER_ROW else language,
        trust_remote_code=options.trust_remote_code,
        **{rule: options.rule(rule) for rule in RULES},
    )
