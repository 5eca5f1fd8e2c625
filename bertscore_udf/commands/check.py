"""`bertscore check`: two small inputs in and a verdict out, in one process and with no Spark."""

import json
import logging
import os
import shlex
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from bertscore_udf.commands.check_sums import Side, sums_of
from bertscore_udf.config import (
    CORRECT,
    Config,
    ConfigSource,
    GateRules,
    InputSettings,
    ScorerOptions,
    SignalSettings,
    load_config,
)
from bertscore_udf.config.scorer import settings_for
from bertscore_udf.encoder.model import LoadedModel
from bertscore_udf.errors import InputError, RunError, warn
from bertscore_udf.gate.night import OtherSide
from bertscore_udf.gate.series import AcceptedNight, Night
from bertscore_udf.locations import input_is_table, is_remote
from bertscore_udf.metric.columns import MATCHES, SCORES
from bertscore_udf.metric.corpus import ListCorpus
from bertscore_udf.metric.fit import FittedScorer, fit
from bertscore_udf.metric.languages import PER_ROW
from bertscore_udf.metric.rows import Pair
from bertscore_udf.metric.statuses import REFUSED, UNMATCHED, UNSCORED
from bertscore_udf.report.check import Check, with_evidence, write_check
from bertscore_udf.report.screens.progress import notebook_progress
from bertscore_udf.rows.languages import encoder_language
from bertscore_udf.rows.local_input import Pairs, TooLarge, read_pairs, require_small
from bertscore_udf.rows.logs.grading_question import GRADING_QUESTION
from bertscore_udf.scoring_task import ScoringTask
from bertscore_udf.signals import enabled_signals
from bertscore_udf.signals.base import Signal
from bertscore_udf.signals.catalogue import measures_of
from bertscore_udf.signals.correct import correct_of, grader_summary
from bertscore_udf.stats.sums import RunSums
from bertscore_udf.store.files import require_writable

log = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]
NEED_SPARK = (
    *("where", "query", "sample", "time_column", "duplicates"),
    *("like", "idf_from", "threshold", "judge"),
)


def check(
    new: Any,
    against: Any,
    *,
    references: Sequence[Any] | None = None,
    config: ConfigSource = None,
    summary: PathLike | None = None,
    junit: PathLike | None = None,
    report: PathLike | None = None,
    progress: Callable[[int, int], None] | None = None,
    **settings: Any,
) -> Check:
    """Scores two sets of answers and gates the new one. `assert check(...)` fails with the reason.

    Args:
        new: A file, a pandas DataFrame, a list of dicts or a list of answers; up to 20,000 rows.
        against: The earlier answers, likewise.
        references: For lists of answers, each one's reference or list of references.
        config: The path of a YAML file, or a mapping, of settings.
        summary: Write Markdown for a pull request to this file.
        junit: Write JUnit XML to this file.
        report: Write a page to this file.
        progress: Called now and then with the rows done and the rows in all.
        settings: Any config key that needs no Spark, and the keys of its `gate` section.
    """
    rules = {key: settings.pop(key) for key in GateRules.model_fields if key in settings}
    chosen = load_config(config, settings)
    gate = GateRules.checked((chosen.gate.given() if chosen.gate else {}) | rules)
    files = {"summary": summary, "junit": junit, "report": report}
    for path in filter(None, files.values()):
        require_writable(os.fspath(path), None)
    try:
        earlier, current = _read([_as_rows(each, references) for each in (against, new)], chosen)
    except TooLarge as error:
        raise InputError(f"{error}, which needs Spark. {_by_run(new, against, chosen)}") from None
    with notebook_progress(progress) as shown:
        sides = _score([earlier, current], chosen, gate, shown)
    found = _judge(sides[1], sides[0], chosen, gate)
    write_check(found, **files)
    return found


def _as_rows(given: Any, references: Sequence[Any] | None) -> Any:
    if hasattr(type(given), "sparkSession"):
        raise TooLarge("A side is a Spark DataFrame")
    if isinstance(given, (str, os.PathLike, pd.DataFrame)):
        return given
    rows = list(given)
    if all(isinstance(each, dict) for each in rows):
        return rows
    if references is None or len(references) != len(rows):
        raise InputError(f"For a list of {len(rows):,} answers, pass as many references=.")
    pairs = enumerate(zip(rows, references, strict=True))
    return [{"id": at, "candidate": answer, "reference": own} for at, (answer, own) in pairs]


def _read(sides: list[Any], config: Config) -> tuple[Pairs, Pairs]:
    """The earlier side comes first, and its language is the usual one."""
    given = [*sides, *([] if config.reference_table is None else [config.reference_table])]
    refused = {
        f"--{key.replace('_', '-')} is given": key in config.model_fields_set for key in NEED_SPARK
    }
    refused |= {f'The signal "{own.name}" is SQL': own.kind == "sql" for own in config.own_signals}
    refused |= {
        f"The baseline {each} is no file": not os.path.exists(each) for each in config.baseline
    }
    for name in (each for each in given if isinstance(each, str)):
        refused[f"{name} is a table or a URL"] = input_is_table(name) or is_remote(name)
    if cause := next((cause for cause, holds in refused.items() if holds), None):
        raise TooLarge(cause)
    for each in given:
        require_small(each)
    inputs = config.section(InputSettings)
    earlier = read_pairs(sides[0], "the earlier answers", inputs, None)
    return earlier, read_pairs(sides[1], "the new answers", inputs, _language(earlier, config))


def _by_run(new: Any, against: Any, config: Config) -> str:
    flags = []
    for key, value in config.given().items():
        flag = key.replace("_", "-")
        if key in ("input", "output", "run_id", "gate", "query"):
            continue
        if isinstance(value, bool):
            flags.append(f"--{'no-' * (not value)}{flag}")
        else:
            flags += [
                f"--{flag} {shlex.quote(str(v))}"
                for v in (value if isinstance(value, list) else [value])
            ]
    old_name, new_name = (
        shlex.quote(os.fspath(each)) if isinstance(each, (str, os.PathLike)) else "FILE"
        for each in (against, new)
    )
    rest = " ".join(["--output out/check", *flags])
    return (
        f"These do the same:\n  bertscore run --input {old_name} --run-id old {rest}\n"
        f"  bertscore run --input {new_name} --run-id new --against old {rest}"
    )


def _language(side: Pairs, config: Config) -> str:
    """To choose an encoder by."""
    if not side.language.is_in_column:
        return side.language.language
    rows = side.with_references
    return (
        PER_ROW
        if config.language_column
        else encoder_language(rows["language"].value_counts().to_dict(), None)
    )


@dataclass
class _Work:
    """Scores the sides in turn. A row that both have goes through the models once."""

    matches: dict[Pair, bytes] = field(default_factory=dict)
    seconds: float = 0.0
    grader_seconds: float = 0.0

    def run(self, task: ScoringTask, pairs: list[Pair]) -> list[pd.DataFrame]:
        texts = [pair._replace(columns=None) for pair in pairs]
        lent = [p._replace(lent=self.matches.get(t)) for p, t in zip(pairs, texts, strict=True)]
        frames = list(task.run([lent]))
        matches = (kept for frame in frames for kept in frame[MATCHES])
        self.matches = {t: m for t, m in zip(texts, matches, strict=True) if isinstance(m, bytes)}
        self.seconds += sum(frame["seconds"].sum() for frame in frames)
        self.grader_seconds += sum(frame["grader_seconds"].sum() for frame in frames)
        return frames


def _score(
    sides: list[Pairs],
    config: Config,
    rules: GateRules,
    progress: Callable[[int, int], None] | None,
) -> list[Side]:
    """Each side gets its own IDF and baselines, as two runs would."""
    settings = settings_for(config.section(ScorerOptions), _language(sides[0], config))
    signals = enabled_signals(config.section(SignalSettings), settings)
    measures = measures_of(config.section(SignalSettings), signals)
    start = FittedScorer.unfitted(settings, next(iter(config.baseline), None))
    model = LoadedModel.load(*settings.model_key, config.device)
    for notice in model.encoder.notices:
        warn(notice)
    total, done, scored = sum(each.rows["status"].isna().sum() for each in sides), 0, list[Side]()

    def count(rows: int) -> None:
        nonlocal done
        if progress:
            progress(done := done + rows, int(total))

    work = _Work()
    for side in sides:
        rows = side.with_references
        known = {
            k: b
            for own in scored
            for k, b in own.scorer.baselines.items()
            if b and not b.provisional
        }
        corpus = ListCorpus(_pairs(rows, signals), model, settings, known)
        scorer = fit(start, corpus, sorted(set(rows["language"])))
        task = ScoringTask(model, scorer, signals, on_rows=count, keeps_matches=True)
        scores = _with_scores(side.rows, task, work)
        scored.append(Side(side.name, scores, scorer, side.question_kind, measures))
        for name in rules.watch:
            scored[-1].measure(name)
        matched = scores["status"][scores["status"] != UNMATCHED]
        if (share := matched.isin(UNSCORED).mean()) > config.max_unscored:
            causes = ", ".join(
                f"{n:,} {k}" for k, n in matched[matched.isin(UNSCORED)].value_counts().items()
            )
            raise RunError(
                f"{share:.0%} of the rows of {side.name} are unscored ({causes}). Mend the input, "
                "or pass a higher --max-unscored."
            )
    if work.seconds:
        summary = grader_summary(
            correct_of(signals).measures[0], work.grader_seconds / work.seconds
        )
        log.info("grader: %s", summary)
    return scored


def _pairs(rows: pd.DataFrame, signals: Sequence[Signal]) -> list[Pair]:
    needs_columns = any(each.needs_columns for each in signals)

    def columns(row: dict[str, Any]) -> str:
        own = {name: row[name] for name in ("id", "prompt", "slices", "kept")}
        return json.dumps({name: value for name, value in own.items() if value is not None})

    return [
        Pair(
            row["candidate"],
            row["references"],
            row["language"],
            columns(row) if needs_columns else None,
            question=row[GRADING_QUESTION] or "",
        )
        for row in rows.to_dict("records")
    ]


def _with_scores(rows: pd.DataFrame, task: ScoringTask, work: _Work) -> pd.DataFrame:
    # Rows of one reference are scored together, while it is cached.
    todo = rows[rows["status"].isna()].sort_values("reference_hash", kind="stable")
    frames = work.run(task, _pairs(todo, task.signals))
    added = [*SCORES, "candidate_tokens", "reference_tokens", "checks", "outcome", "reason"]
    found = pd.concat(frames).set_axis(todo.index) if frames else pd.DataFrame(columns=added)
    scores = rows.join(found[added]).fillna({"candidate_tokens": 0, "reference_tokens": 0})
    scores = scores.drop(columns=GRADING_QUESTION)  # it is for grading alone, and these are shown
    scores["outcome"] = scores["outcome"].astype(object).mask(rows["status"] == REFUSED, "declined")
    for at, own in zip(found.index, found.to_dict("records"), strict=True):
        scores.at[at, "status"] = own["status"]
        scores.at[at, "flags"] = [*scores.at[at, "flags"], *own["flags"]]
        scores.at[at, "signals"] = scores.at[at, "signals"] | json.loads(own["signals"])
    for notice in sorted({each for own in found.get("notices", ()) for each in own}):
        warn(notice)
    return scores.assign(correct=[each.get(CORRECT) for each in scores["signals"]]).astype(
        {CORRECT: float}
    )


def _judge(new: Side, old: Side, config: Config, rules: GateRules) -> Check:
    if new.question_kind != old.question_kind:
        new, old = new.by_reference(), old.by_reference()

    def sum_against(
        earlier: Sequence[AcceptedNight],
        name: str,
        is_watched: bool = False,
        questions: Collection[str] = (),
    ) -> RunSums:
        if (key := (bool(earlier), name, is_watched)) not in known:
            sides = [new, old] if earlier else [new]
            known[key] = sums_of(sides, config.dimensions, name, is_watched)
        return known[key]

    known: dict[object, RunSums] = {}
    other = OtherSide(sum_against, [AcceptedNight(Night(old.name, ""))])
    verdict = other.verdict(rules, other.findings(rules))
    reason = verdict.reason
    if not new.rows["question"].isin(old.rows["question"]).any():
        reason += " The two sides share no question, so they were compared unpaired."
    found = Check(
        **vars(replace(verdict, reason=reason)),
        signature=new.scorer.signature,
        scores=new.rows,
        earlier_scores=old.rows,
    )
    return with_evidence(found, {each.name: each.meaning for each in new.signals})
