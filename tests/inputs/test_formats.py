import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from bertscore_udf.inputs.formats.extraction import Extraction
from bertscore_udf.inputs.formats.records import Request

HEADER = ["id", "candidate", "reference"]
ROWS = [
    ["007", 'She said "café", then left.', "NA"],
    ["8", "Two\nlines; one\ttab | one bar", "null"],
    ["9007199254740993", "C:\\new – 5 €", "1.50"],
]


def read(content, **options):
    """As Spark hands a file over: in lines, each closed by a line feed."""
    lines = [line + b"\n" for line in content.removesuffix(b"\n").split(b"\n")]
    request = Request(options.pop("names", HEADER), **options)
    rows = list(Extraction(request, [], "candidate").rows(lines, "file:/logs", 0))
    return [row[:-1] for row in rows if not row[-1]], [row[-1] for row in rows if row[-1]]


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
    **{f"separator {each!r}": as_csv(delimiter=each).encode() for each in ",;\t|"},
    **{
        each: as_csv().encode(each)
        for each in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")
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
    "xlsx": as_xlsx([["Notes"]], [["Report"], [], [" ID", "Candidate", "reference"], *ROWS, []]),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_what_the_clean_file_gives(form):
    assert read(FORMS[form]) == (ROWS, [])


texts = st.lists(st.lists(st.text(), min_size=2, max_size=2), min_size=1, max_size=5)


@given(texts, st.sampled_from(["utf-8", "utf-16"]), st.sampled_from(",;\t"))
def test_any_text_survives_csv_and_json(pairs, encoding, separator):
    rows = [[f"r{at}", *pair] for at, pair in enumerate(pairs)]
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
    for written in (rb"\ud800", "\ud800".encode(errors="surrogatepass")):
        assert read(b'{"id": "1", "candidate": "a' + written + b'"}')[0] == [["1", "a\ufffd", None]]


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
        (
            "id,candidate,reference\n1,é,é\n2,ééé".encode() + b"\xff,b\n3,a,b\n",
            "line 3: it holds bytes",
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


RUSSIAN = as_csv([HEADER, *([at, "Возврат отправлен", "Деньги в пути"] for at in "123")]).encode(
    "cp1251"
)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (RUSSIAN, "pass --encoding"),
        (b"id,candidate,candidate,reference\n1,a,b,c", '2 columns are called "candidate"'),
        (b'[{"id": "1"}, {"id": ', "is not valid JSON"),
        (as_xlsx([HEADER, *ROWS], [HEADER, *ROWS]), "Pass --sheet"),
        (b"\xd0\xcf\x11\xe0", "old Excel"),
    ],
    ids=range(5),
)
def test_an_ambiguous_file_is_refused_with_the_cause(content, cause):
    assert cause in read(content)[1][0]


def test_a_named_encoding_is_used():
    assert read(RUSSIAN, encoding="cp1251")[0][0] == ["1", "Возврат отправлен", "Деньги в пути"]
