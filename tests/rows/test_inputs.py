import gzip
import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bertscore_udf import InputError
from tests.rows.test_formats import FORMS, HEADER, ROWS, as_csv, as_xlsx
from tests.support import make_rows, write_jsonl


def cells(preview):
    return [[row["id"], row["candidate"], *row["references"]] for row in preview.first_rows]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("last night [1] {a}.csv", FORMS["utf-16"]),
        ("100% é+.tsv.gz", gzip.compress(FORMS["separator '\\t'"])),
        ("a b.xlsx", FORMS["xlsx"]),
        ("no-ending", FORMS["json array, indented"]),
        ("a.jsonl", FORMS["json lines, cp1252"]),
    ],
    ids=range(5),
)
def test_spark_hands_each_kind_of_file_over_whole(spark_read, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert cells(spark_read(tmp_path / name)) == ROWS


def test_a_folder_or_glob_of_mixed_files_with_folders_as_columns(spark_read, tmp_path):
    for day in "12":
        (tmp_path / f"day={day}").mkdir()
    (tmp_path / "day=1/a.csv").write_text(as_csv([HEADER, ROWS[0]], delimiter=";"))
    (tmp_path / "day=2/b.xlsx").write_bytes(as_xlsx([HEADER, ROWS[1]]))
    write_jsonl(tmp_path / "day=2/c.jsonl", [dict(zip(HEADER, ROWS[2], strict=True))])
    (tmp_path / "README.md").write_text("Not data.")
    preview = spark_read(tmp_path, slice="day")
    assert cells(preview) == ROWS
    assert [row["slices"]["day"] for row in preview.first_rows] == ["1", "2", "2"]
    assert cells(spark_read(tmp_path / "day=*/*.csv")) == ROWS[:1]


@pytest.mark.parametrize("name", ["big.csv", "big.jsonl"])
def test_a_file_that_spark_splits_loses_no_row(spark, spark_read, tmp_path, name):
    rows = [[f"{number:04}", f'one "{number}"\ntwo', "x" * 50] for number in range(1_500)]
    lines = "\n".join(json.dumps(dict(zip(HEADER, row, strict=True))) for row in rows)
    (tmp_path / name).write_text(as_csv([HEADER, *rows]) if name.endswith("csv") else lines)
    spark.conf.set("spark.sql.files.maxPartitionBytes", "20000")
    try:
        assert cells(spark_read(tmp_path / name)) == rows
    finally:
        spark.conf.unset("spark.sql.files.maxPartitionBytes")


@pytest.mark.ci
@settings(max_examples=2)
@given(st.lists(st.text(min_size=1), min_size=30, max_size=30, unique=True))
def test_any_text_survives_parquet_delta_and_a_table(spark, spark_read, tmp_path_factory, texts):
    folder = tmp_path_factory.mktemp("typed")
    rows = [(9007199254740993 + number, (text,), [text[::-1]]) for number, text in enumerate(texts)]
    frame = spark.createDataFrame(
        rows, "ID long, response struct<text:string>, references array<string>"
    )
    frame.write.parquet(str(folder / "p"))
    frame.write.format("delta").save(str(folder / "d"))
    frame.createOrReplaceTempView("logs")
    expected = [[str(row[0]), row[1][0], row[2][0]] for row in rows]
    for source in (folder / "p", folder / "d", "logs"):
        assert cells(spark_read(source, candidate_column="response.text")) == expected


def test_without_ids_they_are_derived_and_do_not_depend_on_order_or_format(read, tmp_path):
    rows = [{"candidate": text, "reference": "r"} for text in "aab"]
    (tmp_path / "a.csv").write_text("reference,candidate\nr,b\nr,a\nr,a\n")
    preview = cells(read(write_jsonl(tmp_path / "a.jsonl", rows)))
    assert len({row[0] for row in preview}) == 3
    assert cells(read(tmp_path / "a.csv")) == preview


def test_where_sees_typed_and_nested_columns_and_keeps_malformed_lines(spark_read, tmp_path):
    extras = [
        {"score": number / 2, "ok": number != 2, "meta": {"tags": ["a"], "n": number}}
        for number in range(5)
    ]
    path = tmp_path / "a.jsonl"
    write_jsonl(path, [row | extra for row, extra in zip(make_rows(5), extras, strict=True)])
    path.write_text(path.read_text() + "{broken\n")
    preview = spark_read(
        path, where="score > 0 AND ok AND meta.n < 4 AND array_contains(meta.tags, 'a')"
    )
    assert [row["id"] for row in preview.first_rows if row["status"] == "ok"] == ["r1", "r3"]
    assert preview.malformed == {str(path): 1}


def test_a_key_that_first_appears_late_is_found(spark_read, tmp_path):
    rows = make_rows(1_200)
    rows[-1]["late key"] = "x"
    preview = spark_read(write_jsonl(tmp_path / "a.jsonl", rows), slice=["late key", "length"])
    assert {row["slices"]["late key"] for row in preview.first_rows} == {None, "x"}
    assert {row["slices"]["length"] for row in preview.first_rows} == {"under 100"}


@pytest.mark.ci
def test_a_huge_text_is_a_row_that_is_too_long(spark_read, tmp_path):
    rows = make_rows(2)
    rows[0]["candidate"] = "x" * 21_000_000
    assert spark_read(write_jsonl(tmp_path / "a.jsonl", rows)).statuses == {"ok": 1, "too_long": 1}


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (
            make_rows(2),
            {"candidate_column": "answer"},
            r'"answer" is not in .* It has: id, candidate, .*--candidate-column',
        ),
        (make_rows(2), {"slice": "team"}, '"team" is not in'),
        (make_rows(2) * 2, {}, r'duplicate ids, such as "r0" \(2 times\)'),
        ([], {}, "has no rows"),
        ([{"candidate": {"text": "a"}, "reference": "b"}], {}, r"such as candidate\.text"),
        (
            [{"candidate": "a", "reference": "b", "n": number} for number in range(10_001)],
            {"slice": "n"},
            "over 10,000 distinct",
        ),
    ],
    ids=range(6),
)
def test_bad_input_is_refused_with_the_cause(read, tmp_path, rows, options, cause):
    with pytest.raises(InputError, match=cause):
        read(write_jsonl(tmp_path / "a.jsonl", rows), **options)


@pytest.mark.parametrize(
    ("where", "cause"),
    [("id = 'none'", "no rows that meet --where"), ("nothing =", "--where is not a condition")],
)
def test_a_bad_condition_is_refused_with_the_cause(spark_read, tmp_path, where, cause):
    with pytest.raises(InputError, match=cause):
        spark_read(write_jsonl(tmp_path / "a.jsonl", make_rows(2)), where=where)


def test_a_column_that_a_dataframe_has_twice_is_refused(read, spark_read, spark):
    names = ["id", "candidate", "candidate", "reference"]
    in_pandas = pd.DataFrame([[*"1abc"]], columns=names)
    in_spark = spark.sql("SELECT 1, 'a', 'b', 'c'").toDF(*names)
    for reader, frame in ((read, in_pandas), (spark_read, in_pandas), (spark_read, in_spark)):
        with pytest.raises(InputError, match='2 columns are called "candidate"'):
            reader(frame)


def test_a_missing_value_from_pandas_in_a_list_of_dicts_is_no_text(read):
    rows = [{"candidate": answer, "reference": "r"} for answer in ("a", pd.NA, float("nan"))]
    assert read(rows).statuses == {"ok": 1, "missing_candidate": 2}


def test_a_file_that_cannot_be_read_stops_the_whole_folder(spark_read, tmp_path):
    write_jsonl(tmp_path / "a.jsonl", make_rows(3))
    (tmp_path / "b.json").write_text('[{"id": ')
    with pytest.raises(InputError, match=r"b\.json is not valid JSON"):
        spark_read(tmp_path)


@pytest.mark.parametrize("name", ["/no/such/file.csv", "no_such_table", "no.such.table"])
def test_a_missing_input_is_named(spark_read, name):
    with pytest.raises(InputError, match=name):
        spark_read(name)
