"""A small input as pairs, without Spark. Files, logs and languages go through the job's own code.

Only the joins and ids, which the job leaves to Spark, are done here. A test holds the two equal.
"""

import json
import os
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import Any

import pandas as pd

from bertscore_udf.config import InputSettings
from bertscore_udf.errors import InputError, listing, warn
from bertscore_udf.locations import no_such_input
from bertscore_udf.metric.languages import KNOWN_CODES, language_code
from bertscore_udf.metric.statuses import MALFORMED, UNMATCHED
from bertscore_udf.rows import wanted
from bertscore_udf.rows.extraction import SUMMARY, Extraction
from bertscore_udf.rows.file_summaries import FileSummary, check_summaries
from bertscore_udf.rows.files.records import EPOCH
from bertscore_udf.rows.languages import RowLanguage, language_of_rows
from bertscore_udf.rows.logs.grading_question import GRADING_QUESTION, grading_question
from bertscore_udf.rows.logs.keys import loose_key
from bertscore_udf.rows.logs.pair import PairRules, to_pair, without_secrets
from bertscore_udf.rows.logs.question_kinds import question_kind
from bertscore_udf.rows.logs.shapes import BESIDE
from bertscore_udf.rows.logs.survey import pair_rules, require_answers
from bertscore_udf.rows.names import fold, missing_column
from bertscore_udf.rows.request import PROBLEM, RAW, Request, Wanted
from bertscore_udf.scorer import reference_hash

MOST_BYTES, MOST_ROWS = 100 * 2**20, 20_000
_SAMPLE_ROWS = 400
Row = dict[str, Any]


class TooLarge(InputError):
    pass


@dataclass(frozen=True)
class Pairs:
    name: str
    rows: pd.DataFrame
    language: RowLanguage
    question_kind: str

    @property
    def with_references(self) -> pd.DataFrame:
        """The rows that IDF, baselines and the choice of an encoder go by."""
        return self.rows[~self.rows["status"].isin([MALFORMED, UNMATCHED])]


@dataclass(frozen=True)
class _Table:
    name: str
    rows: list[Row]
    summary: FileSummary

    def missing(self, column: Wanted) -> InputError:
        names, sample = self.summary.columns, self.summary.sample
        return missing_column(column.path, self.name, names, column.option, sample)

    def with_references(self, settings: InputSettings) -> "_Table":
        role = next((each for each in ("references", "plural") if each in self.summary.found), None)
        if role is None:
            raise self.missing(wanted.reference_columns(settings)["references"])
        return replace(self, rows=[row | {"references": row[role] or []} for row in self.rows])


def require_small(given: Any) -> None:
    if isinstance(given, (str, os.PathLike)):
        if not (path := Path(given).expanduser()).exists():
            raise no_such_input(str(given))
        if path.is_dir() or path.stat().st_size > MOST_BYTES:
            raise TooLarge(f"{given} is a folder or over {MOST_BYTES // 2**20} MB")
    elif len(given) > MOST_ROWS:
        raise TooLarge(f"A side has over {MOST_ROWS:,} rows")


def read_pairs(given: Any, name: str, settings: InputSettings, usual_language: str | None) -> Pairs:
    """Takes a file's path, a pandas DataFrame or a list of dicts."""
    logs = _open(given, name, wanted.log_request(settings, True))
    found = set(logs.summary.found)
    is_whole = "candidate" not in found and "whole_row" in found
    if settings.reference_table is None:
        trusted = logs = logs.with_references(settings)
    else:
        request = wanted.golden_request(settings, found)
        trusted = _open(settings.reference_table, "the reference table", request)
        if not {"key", "short_key"} & {*trusted.summary.found}:
            raise trusted.missing(request.columns["key"])
        trusted = trusted.with_references(settings)
    rows = [row | {"candidate": row["whole_row"]} for row in logs.rows] if is_whole else logs.rows
    answers, references = _sample(rows, "candidate"), _sample(trusted.rows, "references")
    rules = pair_rules(answers, references, settings)
    require_answers(answers, rules, settings, logs, is_whole)
    tags = _sample(rows if "language" in found else trusted.rows, "language")
    if trusted is not logs:
        others = {*wanted.descriptive_columns(settings)} & {*trusted.summary.found}
        rows, found = _joined(rows, trusted, others, settings), found | others
    wanted.require_descriptive_columns(settings, found, logs.missing)
    language = language_of_rows(settings, tags, references, usual_language)
    if language.warning:
        warn(language.warning)
    pairs = pd.DataFrame([_pair(r, settings, rules, language, found) for r in rows], dtype=object)
    if len(bad := pairs[pairs["status"] == MALFORMED]):
        if len(bad) == len(pairs):
            raise InputError(f"No row of {logs.name} could be read: {bad[PROBLEM].iloc[0]}.")
        warn(f"Malformed lines, counted as unscored rows: {len(bad):,}. {bad[PROBLEM].iloc[0]}.")
    return _with_questions(logs.name, pairs, settings, language)


def _open(given: Any, name: str, request: Request) -> _Table:
    require_small(given)
    if isinstance(given, (str, os.PathLike)):
        name, content = os.fspath(given), Path(given).expanduser().read_bytes()
    elif isinstance(given, pd.DataFrame):
        content = given.to_json(orient="records", lines=True, date_format="iso").encode()
    else:
        content = "\n".join(json.dumps(row, default=str) for row in given).encode()
    extraction, rows = Extraction(request), list[Row]()
    for values in extraction.rows([content], name, 0):
        rows.append(dict(zip(extraction.schema, values, strict=True)))
        if len(rows) > MOST_ROWS + 1:
            raise TooLarge(f"{name} has over {MOST_ROWS:,} rows")
    summary = FileSummary(**json.loads(rows.pop()[SUMMARY]))
    for warning in check_summaries([summary], request):
        warn(warning)
    if not summary.columns or not rows:
        cause = f": {rows[0][PROBLEM]}" if rows else ""
        raise InputError(f"{name} has no rows that can be read{cause}.")
    table = _Table(name, rows, summary)
    for role, column in request.columns.items():
        if column.required and role not in summary.found:
            raise table.missing(column)
    return table


def _sample(rows: list[Row], role: str) -> list[str]:
    cells = (row.get(role) for row in rows[:: -(-len(rows) // _SAMPLE_ROWS)])
    texts = (text for cell in cells for text in (cell if isinstance(cell, list) else [cell]))
    return [text for text in texts if text and text.strip()]


def _joined(
    logs: list[Row], golden: _Table, others: set[str], settings: InputSettings
) -> list[Row]:
    by_key, role = defaultdict(list), "key" if "key" in golden.summary.found else "short_key"
    for row in golden.rows:
        if row[PROBLEM]:
            raise InputError(f"The reference table has a line that cannot be read: {row[PROBLEM]}.")
        if key := _tidy_key(row[role]):
            by_key[key].append(row)
    as_typed = defaultdict(list)
    for key in by_key:
        as_typed[loose_key(key)].append(key)

    def joined(row: Row) -> Row:
        key = _tidy_key(row["key"])
        if (loose := loose_key(key)) is not None and len(as_typed.get(loose, ())) == 1:
            key = as_typed[loose][0]
        own = by_key.get(key or "", [])
        cells = sorted((each["references"] for each in own), key=lambda c: [t or "" for t in c])
        described = {r: min((e[r] for e in own if e[r] is not None), default=None) for r in others}
        references = [text for cell in cells for text in cell]
        return row | described | {"key": key, "references": references, UNMATCHED: not own}

    rows = list(map(joined, logs))
    if all(row[UNMATCHED] for row in rows):
        asked, known = (
            listing((f'"{k}"'[:60] for k in keys), 3) for keys in ([r["key"] for r in rows], by_key)
        )
        raise InputError(
            f'No row has a golden answer. In the input "{settings.key_columns[0]}" holds {asked}; '
            f"the reference table has {known}. Check --reference-key."
        )
    return rows


def _tidy_key(key: str | None) -> str | None:
    """A whole number may have been stored as a float or a decimal: 7.0, 7.00 or 1.0E7."""
    if re.fullmatch(wanted.SCIENTIFIC, bare := (key or "").strip(" ")):
        bare = f"{Decimal(bare):.17f}"
    return re.sub(r"^(-?\d+)\.0+$", r"\1", bare) or None


def _pair(
    row: Row, settings: InputSettings, rules: PairRules, rows_in: RowLanguage, found: set[str]
) -> Row:
    beside = {path: row.get(f"beside_{at}") for at, path in enumerate(BESIDE)}
    made = to_pair(row["candidate"], row["references"] or [], beside, rules)
    language = language_code(row.get("language")) if rows_in.is_in_column else rows_in.language
    if not settings.language_column and language not in KNOWN_CODES:
        language = rows_in.language

    def sliced(at: int, column: str) -> str | None:
        if f"slice_{at}" in found:
            return (without_secrets(row[f"slice_{at}"], False) or "").strip() or None
        if fold(column) in (fold(settings.language_column or ""), "language"):
            return language
        length = sum(len(each or "") for each in made.references)
        return next((k for bound, k in wanted.LENGTHS.items() if length < bound), wanted.LONGEST)

    def number(text: str) -> float | None:
        truth = {"true": 1.0, "false": 0.0}.get(text.strip().lower())
        return float(text) if re.match(wanted.NUMBER, text) else truth

    question = (row.get("question") or "").strip() or None
    is_sentence = question and re.search(r"\S \S+ \S", question)
    prompt = row["prompt"] if settings.prompt_column else question if is_sentence else None
    prompt = without_secrets(prompt, True)
    read = {
        own.name: number(row[role] or "") for role, own in wanted.read_signals(settings).items()
    }
    return {
        "id": row["id"] if (row["id"] or "").strip() else None,
        "language": language,
        "candidate": row[RAW] or made.candidate,
        "references": tuple(made.references),
        "reference_hash": reference_hash(made.references),
        "slices": {column: sliced(at, column) for at, column in enumerate(settings.slice_columns)},
        "kept": {
            column: without_secrets(row[f"kept_{at}"], False)
            for at, column in enumerate(settings.kept_columns)
        },
        "prompt": prompt,
        GRADING_QUESTION: grading_question(row | {"prompt": prompt}, bool(settings.prompt_column)),
        "question": question,
        "key": row.get("key"),
        "status": MALFORMED if row[PROBLEM] else UNMATCHED if row.get(UNMATCHED) else made.status,
        "flags": ["cut_off"] * made.is_cut_off,
        "signals": {name: value for name, value in read.items() if value is not None},
        PROBLEM: row[PROBLEM] or (made.problem and f"the row {row['id']} {made.problem}"),
    }


def _with_questions(
    name: str, pairs: pd.DataFrame, settings: InputSettings, language: RowLanguage
) -> Pairs:
    ids = pairs["id"].dropna()
    if len(twice := ids[ids.duplicated()].unique()):
        raise InputError(
            f'Column "{settings.id_column}" of {name} has duplicate ids, such as '
            f"{listing((each[:80] for each in twice), 5)}. Pass a unique --id-column."
        )
    distinct = {each: pairs[each].nunique() for each in ("question", "prompt", "reference_hash")}
    longest = max(len(own[0] or "") if own else 0 for own in pairs["references"])
    kind = question_kind(settings, len(pairs), distinct, longest)
    numbered = [own or f"{name} row {at + 1}" for at, own in enumerate(pairs["id"])]
    pairs = pairs.assign(id=numbered, column=pairs["question"], reference=pairs["reference_hash"])
    named = pairs["id"].str.partition(EPOCH)[0] if kind == "row" else pairs[kind]
    questions = [
        reference_hash([own]) or reference or row_id
        for own, reference, row_id in zip(named, pairs["reference"], numbered, strict=True)
    ]
    rows = pairs.assign(question=questions).drop(columns=["column", "reference"])
    return Pairs(name, rows, language, kind)
