"""Pass 1: fits the scorer on the stored pairs, and stores what was fitted."""

from collections.abc import Sequence
from dataclasses import dataclass

from bertscore_udf.errors import listing, warn
from bertscore_udf.job.planning import Plan
from bertscore_udf.job.run_writer import RunWriter
from bertscore_udf.metric.baseline import FEWEST_REFERENCES, Baseline
from bertscore_udf.metric.fit import FittedScorer, fit
from bertscore_udf.spark.corpus import FrameCorpus
from bertscore_udf.spark.placement import place
from bertscore_udf.store import statistics
from bertscore_udf.store.schemas import PAIRS
from bertscore_udf.store.tables import Tables


def fit_scorer(writer: RunWriter, plan: Plan, languages: Sequence[str]) -> FittedScorer:
    tables, record, start, execution = writer.tables, writer.record, plan.scorer, plan.execution
    placement = place(tables.spark, record.rows, execution.partitions, execution.device)
    corpus = _RunCorpus(writer.read(PAIRS), start.settings, placement, tables, record.generation)
    scorer = fit(start, corpus, languages, lambda name: writer.stage(name, listing(languages, 10)))
    is_stored = any(run.idf_id == scorer.idf_id for run in writer.runs.series(record.series))
    if scorer.idf and scorer.idf is not start.idf and not is_stored:
        statistics.save_idf(tables, scorer.idf, scorer.settings)
    writer.record = writer.record.with_scorer(scorer)
    if plan.threshold:
        plan.threshold.rule_for(writer.record)  # refuses another baseline before anything is scored
    return scorer


@dataclass(frozen=True)
class _RunCorpus(FrameCorpus):
    """Reuses the baselines that the output holds, and stores those that it has to measure."""

    tables: Tables
    generation: str

    def measure_baselines(self, languages: Sequence[str]) -> dict[str, Baseline | None]:
        stored = statistics.reusable_baselines(self.tables, self.settings, self.generation)
        unknown = [language for language in languages if language not in stored]
        measured = super().measure_baselines(unknown) if unknown else {}
        for language, baseline in measured.items():
            _warn_if_weak(language, baseline)
            if baseline:
                statistics.save_baseline(
                    self.tables, baseline, self.settings, language, self.generation
                )
        return {language: stored.get(language) or measured[language] for language in languages}


def _warn_if_weak(language: str, baseline: Baseline | None) -> None:
    if baseline is None:
        return warn(
            f'No baseline for "{language}": none is published, and measuring one takes '
            f"{FEWEST_REFERENCES} distinct references. Its rescaled scores are null; read "
            "raw_f1, or pass --no-rescale."
        )
    if baseline.texts_are_alike:
        warn(
            f'The "{language}" references are nearly all alike: any two score '
            f"{baseline.f1:.3f}. Rescaled scores will swing widely; consider --no-rescale."
        )
    if baseline.provisional:
        warn(
            f'The baseline for "{language}" is provisional ({baseline.pairs} pairs). '
            "A later run measures its own, unless you pass --like."
        )
