import bz2
import csv
import gzip
import io
import json
import tracemalloc
import zipfile

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook
from openpyxl.styles import Font

from bertscore_udf.rows.extraction import Extraction
from bertscore_udf.rows.files.workbook import read_workbook
from bertscore_udf.rows.request import Request, Wanted

HEADER = ["id", "candidate", "reference"]
ROWS = [
    ["007", 'She said "café", then left.', "NA"],
    ["8", "Two\nlines; one\ttab | one bar", "null"],
    ["9007199254740993", "C:\\new – 5 €", "1.50"],
]


def read(content, names=HEADER, lists=(), file="/logs", **options):
    """The rows that were read, and each problem or refusal."""
    columns = {f"c{number}": Wanted(name, "") for number, name in enumerate(names)}
    columns |= {f"l{number}": Wanted(name, "", "texts") for number, name in enumerate(lists)}
    *rows, summary = Extraction(Request(columns, **options)).rows([content], file, 0)
    problems = [row[len(columns)] for row in rows] + [json.loads(summary[-1])["refusal"]]
    good = [row[: len(columns)] for row in rows if not row[len(columns)]]
    return good, list(filter(None, problems))


def as_csv(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def as_json(rows=ROWS, header=HEADER, **options):
    return [json.dumps(dict(zip(header, row, strict=True)), **options) for row in rows]


def as_xlsx(*sheets):
    book = Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet.rows for cell in row if isinstance(cell.value, str)):
            cell.data_type = "s"
    book.save(content := io.BytesIO())
    return content.getvalue()


LINES = "\n".join(as_json(ensure_ascii=False))
FORMS = {
    **{f"separator {separator!r}": as_csv(delimiter=separator).encode() for separator in ",;\t|"},
    **{
        encoding: as_csv().encode(encoding)
        for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")
    },
    "crlf": as_csv(lineterminator="\r\n").encode(),
    "cr": as_csv(lineterminator="\r", quoting=csv.QUOTE_ALL).encode(),
    "sep line": ("sep=;\n" + as_csv(delimiter=";")).encode(),
    "title": ("Last night's \"best, and worst\n\n" + as_csv()).encode(),
    "empty rows": as_csv([[], HEADER, ["", "", ""], *ROWS, [], [""] * 3]).encode(),
    "header case": as_csv([["ID ", " Candidate", "REFERENCE"], *ROWS]).encode(),
    "repeated header": as_csv([HEADER, ROWS[0], HEADER, *ROWS[1:]]).encode(),
    "trailing separator": as_csv([HEADER, *([*row, ""] for row in ROWS)]).encode(),
    "backslashes": as_csv(escapechar="\\", doublequote=False, quoting=csv.QUOTE_ALL).encode(),
    "markdown fence": f"```csv\n{as_csv()}```\n".encode(),
    "json lines": LINES.encode(),
    "json lines, fenced": f"```jsonl\n{LINES}\n```\n".encode(),
    "json lines, with comments": f"# exported\n{LINES}\n// the end".encode(),
    "json lines, windows": LINES.replace("\n", "\r\n\r\n").encode("utf-16"),
    "json lines, cp1252": LINES.encode("cp1252"),
    "json keys in another case": "\n".join(
        as_json(header=["Id", "CANDIDATE ", "Reference"])
    ).encode(),
    "json array": f"[{','.join(as_json())}]".encode(),
    "json array, indented": ("[\n" + ",\n".join(as_json(indent=2)) + "\n]").encode(),
    "json objects, indented": "\n".join(as_json(indent=2)).encode(),
    "json array in an object": f'{{"count": 3, "rows": [{",".join(as_json())}]}}'.encode(),
    **{
        f"pandas {orient}": pd.DataFrame(ROWS, columns=HEADER).to_json(orient=orient).encode()
        for orient in ("columns", "index", "split", "records", "table")
    },
    "json by column": json.dumps(dict(zip(HEADER, zip(*ROWS, strict=True), strict=True))).encode(),
    "json by id": json.dumps(
        {
            row_id: {"candidate": answer, "reference": reference}
            for row_id, answer, reference in ROWS
        },
        indent=1,
    ).encode(),
    "gzip": gzip.compress(as_csv().encode("utf-16")),
    "bzip2": bz2.compress(LINES.encode()),
    "xlsx": as_xlsx([["Notes"]], [["Report"], [], [" ID", "Candidate", "reference"], *ROWS, []]),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_what_the_clean_file_gives(form):
    assert read(FORMS[form]) == (ROWS, [])


texts = st.lists(st.lists(st.text(), min_size=2, max_size=2), min_size=1, max_size=5)


@given(texts, st.sampled_from(["utf-8", "utf-16"]), st.sampled_from(",;\t"))
def test_any_text_survives_csv_and_json(pairs, encoding, separator):
    rows = [[f"r{number}", *pair] for number, pair in enumerate(pairs)]
    written = as_csv([HEADER, *rows], delimiter=separator, quoting=csv.QUOTE_ALL)
    objects = as_json(rows, ensure_ascii=False)
    for text in (written, "\n".join(objects), f"[{','.join(objects)}]"):
        assert read(text.encode(encoding)) == (rows, [])


@given(
    st.lists(st.text(st.characters(exclude_categories=["Cc", "Cs", "Cn"])), min_size=2, max_size=2)
)
def test_any_text_that_xml_can_hold_survives_xlsx(pair):
    assert read(as_xlsx([HEADER, ["1", *pair]])) == ([["1", *pair]], [])


def test_numbers_stay_as_they_were_written():
    assert read(b'{"id": 9007199254740993, "candidate": 1.50, "reference": NaN}')[0] == [
        ["9007199254740993", "1.50", None]
    ]
    assert read(as_xlsx([HEADER, [7.0, 1.5, True]]))[0] == [["7", "1.5", "true"]]


def test_a_lone_surrogate_becomes_a_replacement_character():
    assert read(rb'{"id": "1", "candidate": "a\ud800"}')[0] == [["1", "a\ufffd", None]]


def test_nested_columns():
    line = (
        b'{"response": {"Text": "a"}, "choices": [{"text": "b"}], "docs": [{"t": "c"}, {"t": "d"}]}'
    )
    assert read(line, names=["response.text", "choices.0.text"], lists=["docs.t"])[0] == [
        ["a", "b", ["c", "d"]]
    ]


@pytest.mark.parametrize(
    ("content", "place"),
    [
        (b'id,candidate,reference\n1,a,b\n2,"open,b\n3,a,b\n', "line 3: a quote"),
        (
            b"id,candidate,reference\n1,a,b\n2,a,b,c\n3,a,b\n",
            "line 3: the header has 3 fields, and it has 4",
        ),
        (
            b"id,candidate,reference\n1,a,b\n2,a\n3,a,b\n",
            "line 3: the header has 3 fields, and it has 2",
        ),
        (b'{"id": "1"}\n{"id": "2", "cand\n{"id": "3"}', "line 2: it is not valid JSON"),
        (b'{"id": "2", "cand\n{"id": "1"}\n{"id": "3"}', "line 1: it is not valid JSON"),
        (
            b'{"id": "1"}\n{"id": "2", "candidate": {"a": 1}}\n{"id": "3"}',
            "line 2: it has an object",
        ),
    ],
)
def test_a_malformed_line_is_reported_and_takes_no_other_with_it(content, place):
    rows, problems = read(content)
    assert [row[0] for row in rows] == ["1", "3"]
    assert len(problems) == 1
    assert problems[0].startswith(f"/logs, {place}")


def test_a_tsv_without_quoting_keeps_its_quotes():
    assert read(b'id\tcandidate\treference\n1\t"Hi" she said\tb\n')[0] == [
        ["1", '"Hi" she said', "b"]
    ]


RUSSIAN = as_csv(
    [HEADER, *([number, "Возврат отправлен", "Деньги в пути"] for number in "123")]
).encode("cp1251")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,candidate,reference\n1,Dziękuję,The refund is paid.".encode("cp1250"), "--encoding"),
        (b"id,candidate,candidate,reference\n1,a,b,c", '2 columns are called "candidate"'),
        (b'[{"id": "1"}, {"id": ', "is not valid JSON"),
        (as_xlsx([HEADER, *ROWS], [HEADER, *ROWS]), "Pass --sheet"),
        (b"\xd0\xcf\x11\xe0", "old Excel"),
        (gzip.compress(LINES.encode())[:-30], "/logs is cut short"),
    ],
    ids=range(6),
)
def test_an_ambiguous_file_is_refused_with_the_cause(content, cause):
    assert cause in read(content)[1][0]


def test_a_named_encoding_is_used():
    assert read(RUSSIAN, encoding="cp1251")[0][0] == ["1", "Возврат отправлен", "Деньги в пути"]


def test_a_line_with_bad_bytes_is_reported_alone():
    content = "id,candidate,reference\n1,é,é\n2,é".encode() + b"\xff,b\n"
    rows, (problem,) = read(content, encoding="utf-8")
    assert (rows, "line 3: it holds bytes" in problem) == ([["1", "é", "é"]], True)


def test_quotes_in_two_rows_of_a_tsv_do_not_join_them():
    rows = [["1", '"We will pay.', "a"], ["2", "Soon.", "b"], ["3", 'Thanks."', "c"]]
    assert read("\n".join(map("\t".join, [HEADER, *rows])).encode()) == (rows, [])


@pytest.mark.parametrize("closing", [201, 204, 15_000, None])
def test_a_stray_quote_costs_only_its_own_line(closing):
    rows = [[str(number), "Paid, in full.", "It is paid."] for number in range(20_000)]
    lines = [f"{number},Paid in full.,It is paid.\n" for number in range(len(rows))]
    lines[200] = '200,"Paid in full.,It is paid.\n'
    if closing:
        lines[closing] = f'{closing},Paid in full.",It is paid.\n'
    read_rows, (problem,) = read("".join([",".join(HEADER) + "\n", *lines]).encode())
    assert [row[0] for row in read_rows] == [row[0] for row in rows if row[0] != "200"]
    assert problem.startswith("/logs, line 202: a")


def test_after_a_stray_quote_memory_stays_flat():
    def peak(count):
        lines = (b"%d,%s,r\n" % (number, b"word " * 100) for number in range(count))
        chunks = (line for part in ([b'id,candidate,reference\n0,"a,r\n'], lines) for line in part)
        tracemalloc.start()
        rows = sum(1 for _ in Extraction(Request({"id": Wanted("id", "")})).rows(chunks, "/a", 0))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert rows == count + 2
        return most

    assert peak(20_000) < 1.5 * peak(4_000)


def test_a_quoted_answer_of_several_lines_with_commas_is_one_row():
    row = ["1", "Hello, Ann.\nIt is paid, in full.\nThanks, Bo", "r"]
    assert read(as_csv([HEADER, row]).encode()) == ([row], [])


def test_an_escaped_quote_leaves_the_other_backslashes():
    content = rb"""id,candidate,reference
1,"Use \frac{1}{2} \\ x",C:\new\table
2,"Say \"hi\", then go",b"""
    assert read(content) == (
        [["1", r"Use \frac{1}{2} \\ x", r"C:\new\table"], ["2", 'Say "hi", then go', "b"]],
        [],
    )


def test_broken_lines_at_the_top_and_deep_nesting_are_malformed_rows():
    deep = '{"id": "9", "candidate": %s}' % ("[" * 5_000 + "]" * 5_000)
    rows, problems = read("\n".join([*["cut off"] * 90, deep, LINES]).encode())
    assert (rows, len(problems)) == (ROWS, 91)
    assert problems[-1] == "/logs, line 91: it is nested too deeply"
    unused = '{"id": "1", "other": %s}' % ('{"a":' * 400 + "1" + "}" * 400)
    assert read(unused.encode()) == ([["1", None, None]], [])


def test_a_styled_cell_far_to_the_right_adds_no_columns():
    book = Workbook()
    for number, row in enumerate([HEADER, *ROWS], start=1):
        book.active.append(row)
        book.active[f"XFD{number}"].font = Font(bold=True)
    book.save(content := io.BytesIO())
    records = read_workbook(content.getvalue(), "a", Request({"id": Wanted("id", "")}))
    assert [list(record.values) for record in records] == [HEADER] * 4


@pytest.mark.parametrize(
    "write", [lambda value: value, json.dumps, repr], ids=["nested", "json", "repr"]
)
def test_one_path_syntax_reaches_through_lists_json_strings_and_dotted_keys(write):
    chat = {"Messages": [{"content": "a"}, {"content": json.dumps({"gen_ai.text": ["b", "c"]})}]}
    names = ["log.messages.0.content", "log.messages.-1.content.gen_ai.text.-1", "log.messages.2"]
    assert read(json.dumps({"log": write(chat)}).encode(), names)[0] == [["a", "c", None]]


def test_one_damaged_byte_garbles_no_other_line():
    rows = [["1", "The café is open.", "Zoë’s résumé"], ["2", "x y", "z"], ["3", "5 €", "naïve"]]
    rows += [[f"r{number}", "The refund is paid on Monday", "It is paid"] for number in range(99)]
    read_rows, _ = read(as_csv([HEADER, *rows]).encode().replace(b"x y", b"x\xffy"))
    assert [row for row in read_rows if row[0] != "2"] == [rows[0], *rows[2:]]


def sheet_rows(change, rows):
    book = Workbook()
    for row in [HEADER, *rows]:
        book.active.append(row)
    change(book.active)
    book.save(content := io.BytesIO())
    columns = {"id": Wanted("id", ""), "candidate": Wanted("candidate", "", "answer")}
    columns["references"] = Wanted("reference", "", "texts")
    return list(Extraction(Request(columns)).rows([content.getvalue()], "/a", 0))[:-1]


@pytest.mark.parametrize(
    ("value", "code", "shown"),
    [
        (0.15, "0%", "15%"),
        (0.1235, "0.0%", "12.4%"),
        (-1234.5, '"$"#,##0.00;[Red]\\-"$"#,##0.00', "-$1,234.50"),
        (5, "#,##0.00\\ [$€-407]", "5.00 €"),
        (501, "00000", "00501"),
        (1.5, "General", "1.5"),
    ],
)
def test_a_number_in_a_sheet_is_what_the_sheet_shows(value, code, shown):
    def styled(sheet):
        for cell in sheet[2]:
            cell.number_format = code

    assert sheet_rows(styled, [[value] * 3])[0][:3] == [str(value), shown, [shown]]


def test_a_merged_cell_is_in_each_of_its_rows_and_a_formula_without_a_value_is_named():
    rows = [[1, "a", "r"], [2, "b", None], [3, "= 5 + 2", "s"], [4, "d", None]]
    read_rows = sheet_rows(lambda sheet: sheet.merge_cells("C2:C3"), rows)
    assert [row[2] for row in read_rows] == [["r"], ["r"], None, [""]]
    assert read_rows[2][3].startswith("/a, row 4: a cell starts with =")


def test_rows_deep_in_a_file_spans_results_and_epochs():
    def attributes(**values):
        return [{"key": key, "value": {"stringValue": value}} for key, value in values.items()]

    spans = [
        {"spanId": "a", "attributes": attributes(q="1", **{"gen_ai.output.messages": "[]"})},
        {"spanId": "b", "attributes": attributes(**{"http.method": "GET"})},
        {"spanId": "c", "attributes": attributes(q="2", **{"gen_ai.operation.name": "chat"})},
    ]
    line = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})
    assert (
        read(f"{line}\n{line}".encode(), ["spanId", "attributes.q", "q"])[0]
        == [["a", "1", "1"], ["c", "2", "2"]] * 2
    )

    results = {"prompts": [{"id": "p"}], "results": [{"id": "r", "response": {"output": "a"}}]}
    assert read(json.dumps({"results": results}).encode(), ["id", "response.output"])[0] == [
        ["r", "a"]
    ]

    samples = [{"id": 1, "epoch": epoch, "input": "?", "target": "t"} for epoch in (1, 2)]
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for sample in samples:
            archive.writestr(f"samples/1_epoch_{sample['epoch']}.json", json.dumps(sample))
    extraction = Extraction(Request({"id": Wanted("id", ""), "question": Wanted("id", "")}))
    for content in (json.dumps({"samples": samples}).encode(), packed.getvalue()):
        *rows, _ = extraction.rows([content], "/a.eval", 0)
        assert [row[:2] for row in rows] == [["1#epoch-1", "1"], ["1#epoch-2", "1"]]
