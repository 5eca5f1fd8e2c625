"""From an opened input to pairs: pick the day, settle retries, join, unwrap and clean."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass

from bertscore_udf.config import InputSettings
from bertscore_udf.engine.dataset import Dataset
from bertscore_udf.rows import records, wanted
from bertscore_udf.rows.golden import Golden, join_golden, read_golden
from bertscore_udf.rows.languages import RowLanguage, language_of_rows
from bertscore_udf.rows.logs.pair import PairRules
from bertscore_udf.rows.logs.survey import pair_rules, require_answers
from bertscore_udf.rows.pairs import PAIR_TYPES, PairMaker
from bertscore_udf.rows.request import Request
from bertscore_udf.rows.source import Source
from bertscore_udf.rows.times import Day

OpenGolden = Callable[[Request], AbstractContextManager[Source]]


@dataclass(frozen=True)
class Logs:
    pairs: Dataset  # `id` is null where the input has none
    source: Source
    records: Dataset  # the day's records, before retries are removed
    golden: Golden | None
    rules: PairRules
    language: RowLanguage
    found_roles: set[str]  # the roles that the logs or the golden table have


@contextmanager
def read_logs(
    source: Source,
    open_golden: OpenGolden,
    settings: InputSettings,
    day: Day | None,
    usual_language: str | None,
) -> Iterator[Logs]:
    """With a time column and no `day`, the rows of all days are read."""
    with ExitStack() as stack:
        rows = records.select_records(source, settings)
        found_roles, golden = set(source.found_roles), None
        if settings.time_column:
            time_format = records.time_format_of(source, settings)
            rows = records.with_times(rows, source.name, settings.timezone, time_format)
            rows = stack.enter_context((records.of_the_day(rows, day) if day else rows).cached())
        of_the_day, sample = rows, records.sample_texts(rows)

        if settings.reference_table is not None:
            request = wanted.golden_request(settings, found_roles)
            table = stack.enter_context(open_golden(request))
            golden = stack.enter_context(read_golden(table, request, settings))
            trusted = records.sample_texts(golden.rows)
            languages = sample.languages if "language" in found_roles else trusted.languages
            sample = records.Sample(sample.answers, trusted.references, languages)
        rules = pair_rules(sample.answers, sample.references, settings)
        require_answers(sample.answers, rules, settings, source)

        if settings.duplicates != "error":
            rows = records.without_retries(rows, settings.duplicates)
        if golden:
            only_golden = golden.found - found_roles
            others = [role for role in wanted.descriptive_columns(settings) if role in only_golden]
            rows, found_roles = join_golden(rows, golden, others), found_roles | {*others}
        if source.columns:
            wanted.require_descriptive_columns(settings, found_roles, source)
        language = language_of_rows(settings, sample.languages, sample.references, usual_language)
        pairs = rows.map(PairMaker(settings, rules, language, found_roles, source.name), PAIR_TYPES)
        pairs = stack.enter_context(pairs.cached())
        yield Logs(pairs, source, of_the_day, golden, rules, language, found_roles)
