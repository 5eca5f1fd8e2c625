"""Black-box cases: two nights of files as teams save them, with the settings to read them."""

import gzip
import json
from typing import NamedTuple

import pandas as pd

from tests.support import make_rows, write_jsonl

ROWS = 120
ODD_CHARACTERS = 'é"\\\t\n\x01\x1f\x7f\u2028😀/<'


class Case(NamedTuple):
    old: str
    new: str
    settings: dict


CASES = {}


def case(build):
    CASES[build.__name__] = build
    return build


def good_night():
    return [row | {"candidate": row["reference"]} for row in make_rows(ROWS)]


def bad_night():
    """Every answer of billing is another question's."""
    others = make_rows(ROWS, seed=1)
    return [
        row | {"candidate": other["reference"]} if row["department"] == "billing" else row
        for row, other in zip(good_night(), others, strict=True)
    ]


def nights(folder, edit=lambda number, row: row, write=write_jsonl, ending="jsonl", **settings):
    """The good night and the bad one, with each row passed through `edit`."""
    paths = [folder / f"{name}.{ending}" for name in ("old", "new")]
    for path, rows in zip(paths, (good_night(), bad_night()), strict=True):
        write(path, [edit(number, row) for number, row in enumerate(rows)])
    return Case(*map(str, paths), {"slice": ["department"], **settings})


def changed_night(folder, edit, **settings):
    """The good night, and the same night with each row passed through `edit`."""
    edited = (edit(number, row) for number, row in enumerate(good_night()))
    old = write_jsonl(folder / "old.jsonl", good_night())
    new = write_jsonl(folder / "new.jsonl", [row for row in edited if row])
    return Case(old, new, {"slice": ["department"], **settings})


def without(row, *names):
    return {name: value for name, value in row.items() if name not in names}


def with_golden_table(folder, key_in_log, key_in_table, **settings):
    golden = pd.DataFrame(good_night()).assign(asked=[key_in_table(n) for n in range(ROWS)])
    golden = pd.concat([golden, golden.head(5).assign(reference="we sent your refund")])
    golden[["asked", "reference", "department"]].to_csv(folder / "golden.csv", index=False)

    def logged(number, row):
        return without(row, "reference", "department") | {"asked": key_in_log(number)}

    table = {"reference_table": str(folder / "golden.csv"), "reference_key": "asked"}
    return nights(folder, logged, **table, **settings)


@case
def the_same_night_again(folder):
    return changed_night(folder, lambda number, row: row)


@case
def one_department_turns_wrong(folder):
    return nights(folder, slice=["department", "department,tier", "length"], lexical=True)


@case
def answers_turn_empty(folder):
    return changed_night(folder, lambda n, row: row | {"candidate": " "} if n % 4 == 0 else row)


@case
def answers_go_missing(folder):
    return changed_night(folder, lambda n, row: row | {"candidate": None} if n % 4 == 0 else row)


@case
def a_department_is_gone(folder):
    return changed_night(folder, lambda n, row: None if row["department"] == "returns" else row)


@case
def other_questions_are_asked(folder):
    others = make_rows(ROWS, seed=2)
    return changed_night(folder, lambda number, row: others[number])


@case
def too_few_rows_to_tell(folder):
    return changed_night(folder, lambda number, row: row if number < 12 else None)


@case
def f1_decides(folder):
    return nights(folder, gate={"metric": "f1"}, rescale=True)


@case
def a_floor_is_missed(folder):
    return nights(folder, gate={"floors": [{"slice": "department", "mean": 0.99}]})


@case
def a_watched_column_falls(folder):
    def rated(number, row):
        is_right = row["candidate"] == row["reference"]
        values = [0.25, 1e-5, 12345678.5, "true", " 3 ", "n/a"]
        return row | {"stars": 5 if is_right else 1 + number % 2, "cost": values[number % 6]}

    return nights(folder, rated, signal=["stars", "cost"], gate={"watch": ["stars"]})


@case
def a_watched_flag_rises(folder):
    def cut_off(number, row):
        stop = "stop" if row["candidate"] == row["reference"] else "length"
        choice = {"message": {"content": row["reference"]}, "finish_reason": stop}
        return row | {"candidate": {"choices": [choice]}}

    return nights(folder, cut_off, gate={"watch": ["cut_off"]})


@case
def csv_with_semicolons_and_a_byte_order_mark(folder):
    def write(path, rows):
        pd.DataFrame(rows).to_csv(path, sep=";", index=False, encoding="utf-8-sig")

    return nights(folder, write=write, ending="csv")


@case
def a_workbook(folder):
    def write(path, rows):
        pd.DataFrame(rows).to_excel(path, index=False)

    return nights(folder, write=write, ending="xlsx")


@case
def parquet_with_lists_of_references(folder):
    def write(path, rows):
        pd.DataFrame(rows).to_parquet(path)

    def listed(number, row):
        return row | {
            "reference": [row["reference"], None, "the parcel was lost"][: 1 + number % 3]
        }

    return nights(folder, listed, write, "parquet")


@case
def gzip_with_broken_lines(folder):
    def write(path, rows):
        lines = [*map(json.dumps, rows), '{"id": "cut', '{"id": "cut', "[1]"]
        path.write_bytes(gzip.compress("\n".join(lines).encode()))

    return nights(folder, write=write, ending="jsonl.gz")


@case
def rows_without_ids(folder):
    rows = good_night()
    return nights(folder, lambda number, row: without(rows[1] if number > 110 else row, "id"))


@case
def odd_characters_in_every_column(folder):
    def odd(number, row):
        mark = ODD_CHARACTERS[number % len(ODD_CHARACTERS)]
        texts = {name: f"{row[name]} {mark}a" for name in ("candidate", "reference")}
        return without(row, "id") | texts | {"note": f"{mark}é", "asked": f"why {mark} so"}

    return nights(folder, odd, keep_column=["note", "tier"], prompt_column="asked")


@case
def untidy_slice_values(folder):
    def untidy(number, row):
        return row | {"tier": [" gold ", "", None, "a,b", "(null)", 7][number % 6]}

    return nights(folder, untidy, slice=["tier", "department,tier"])


@case
def chat_logs_with_errors_and_refusals(folder):
    def logged(number, row):
        message = {"content": f"<think>Hm.</think>{row['candidate']}"}
        if number % 31 == 7:
            message = {"content": None, "refusal": "No."}
        body = {"error": {"message": "busy"}} if number % 29 == 5 else None
        return without(row, "candidate") | {"response": body or {"choices": [{"message": message}]}}

    return nights(folder, logged, candidate_column="response")


@case
def markdown_is_cleaned(folder):
    return nights(
        folder, lambda n, row: row | {"candidate": f"**{row['candidate']}**"}, clean="markdown"
    )


@case
def golden_keys_that_are_numbers(folder):
    return with_golden_table(
        folder, lambda n: float(n * 10**7) if n % 17 else "x", lambda n: n * 10**7
    )


@case
def golden_keys_that_are_sentences(folder):
    return with_golden_table(
        folder, lambda n: f" what about  ORDER {n}", lambda n: f"What about order {n}?"
    )


@case
def a_question_column_with_repeats(folder):
    rows = good_night()

    def repeated(number, row):
        first = rows[number % 42]
        is_right = row["candidate"] == row["reference"]
        answer = first["reference"] if is_right else row["candidate"]
        return row | {"reference": first["reference"], "candidate": answer, "q": f" q{number % 42}"}

    return nights(folder, repeated, question_column="q")


@case
def labels_as_references(folder):
    def labelled(number, row):
        label = ["yes", "no"][number % 2]
        answer = label if row["candidate"] == row["reference"] else ["no", "yes"][number % 2]
        return row | {"reference": label, "candidate": answer}

    return nights(folder, labelled)


@case
def a_detected_question(folder):
    return nights(folder, lambda n, row: row | {"question": f"What is the state of order {n}?"})


@case
def a_language_column(folder):
    def tagged(number, row):
        return row | {"locale": ["en-US", "DE", None][number % 5 % 3]}

    settings = {"language_column": "locale", "slice": ["department", "locale"], "rescale": True}
    return nights(folder, tagged, **settings)


@case
def references_in_one_cell(folder):
    def joined(number, row):
        return row | {"reference": f"{row['reference']} | we sent your refund"}

    return nights(folder, joined, reference_separator="|")


@case
def retries_and_other_days(folder):
    times = ["2031-01-05T10:00:00.25+01:00", 1925373600123, "2031/01/05 9:30", "Jan 5, 2031 8:00"]

    def write(path, rows):
        timed = [row | {"at": times[number % 4]} for number, row in enumerate(rows)]
        retried = [row | {"candidate": "", "at": "2031-01-05 00:30"} for row in rows[:9]]
        strays = [rows[0] | {"id": "late", "at": "2031-01-07"}, rows[1] | {"at": "soon"}]
        write_jsonl(path, [*retried, *timed, *strays])

    settings = {"time_column": "at", "timezone": "Europe/Berlin", "date": "2031-01-05"}
    return nights(folder, write=write, duplicates="last", **settings)


@case
def a_condition_and_a_sql_signal(folder):
    settings = {"where": "tier = 'gold' OR id < 'r5'", "signal": "long=length(candidate) > 40"}
    return nights(folder, **settings)


@case
def a_sample(folder):
    def emptied(number, row):
        return row | {"candidate": ""} if number % 20 == 1 else row

    return nights(folder, emptied, sample=30)


@case
def an_edited_golden_answer(folder):
    nights_with_table = with_golden_table(folder, str, str)
    for date, wording in (("old", "{}"), ("new", "{} today")):
        golden = pd.read_csv(folder / "golden.csv")
        golden.loc[10:30, "reference"] = golden["reference"].map(wording.format)
        golden.to_csv(folder / f"golden-{date}.csv", index=False)
    settings = nights_with_table.settings | {"reference_table": str(folder / "golden-{night}.csv")}
    return nights_with_table._replace(settings=settings)
