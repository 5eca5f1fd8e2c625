"""From the options that a user gives to a pinned scorer. It loads no torch."""

from bertscore_udf.config.sections import ScorerOptions
from bertscore_udf.metric.languages import PER_ROW
from bertscore_udf.metric.settings import RULES, ScorerSettings, resolve_settings


def settings_for(options: ScorerOptions, found: str = "en") -> ScorerSettings:
    """`found` is the rows' language, for where no option names one."""
    language = options.language if options.names_language else found
    return resolve_settings(
        model=options.model,
        revision=options.revision,
        language=None if options.language_column or language == PER_ROW else language,
        trust_remote_code=options.trust_remote_code,
        **{rule: options.rule(rule) for rule in RULES},
    )
