import csv
import random

import pandas as pd
import pyarrow
import pyarrow.parquet
import pytest

from bertscore_udf import InputError, ScoreWarning
from bertscore_udf.rows.request import Request, Wanted
from bertscore_udf.spark.inputs import listing
from bertscore_udf.spark.inputs.sources import open_input
from tests.support import make_rows, write_jsonl

PIECES = [*"ab,;\t|\"'\\\n {}[]#=", "\r\n", "é", "日本", "🙂", "null", "007", "1.50", '""', '\\"']


def with_csv_module(frame, path):
    with path.open("w", newline="", encoding="utf-16") as file:
        csv.writer(file, delimiter=";").writerows([frame.columns, *frame.to_numpy()])


WRITERS = {
    "a.csv": lambda frame, path: frame.to_csv(path),
    "b.tsv.gz": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "c.csv": with_csv_module,
    "d.jsonl": lambda frame, path: frame.to_json(
        path, orient="records", lines=True, force_ascii=False
    ),
    "e 2031-01-05T10:00:00.json": lambda frame, path: frame.to_json(path),
    "f.json.bz2": lambda frame, path: frame.to_json(path, orient="split", indent=2),
    "g.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "h.parquet": lambda frame, path: frame.to_parquet(path),
    "i:1.parquet": lambda frame, path: pyarrow.parquet.write_table(pyarrow.table(frame), path),
}


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.release)])
def test_random_rows_in_every_format_and_folder_shape_come_back(spark_read, tmp_path, seed):
    draw, expected = random.Random(seed), []
    for folder in (".", "late", "day=1", "day=2/hour=3", "day=2/late [1]", "2031/01"):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        for name, write in WRITERS.items():
            pieces = [
                piece for piece in PIECES if not (name.endswith("xlsx") and piece in ("=", "\r\n"))
            ]
            rows = [
                [
                    f"r{len(expected) + number:04}",
                    *("x" + "".join(draw.choices(pieces, k=draw.randrange(9))) for _ in "cr"),
                ]
                for number in range(draw.randint(1, 12))
            ]
            write(
                pd.DataFrame(rows, columns=["id", "candidate", "reference"]),
                tmp_path / folder / name,
            )
            expected += rows
    preview = spark_read(tmp_path)
    assert [
        [row["id"], row["candidate"], *row["references"]] for row in preview.first_rows
    ] == expected
    assert preview.counts["read"] == len(expected)


def write_days(folder):
    for day in (1, 2):
        (folder / f"day={day}").mkdir()
        write_jsonl(
            folder / f"day={day}/a.jsonl",
            [row | {"id": f"{day}-{row['id']}"} for row in make_rows(3)],
        )


def test_folders_that_where_rules_out_are_never_opened(spark_read, tmp_path):
    write_days(tmp_path)
    (tmp_path / "day=1/b.json").write_text("[{broken")
    preview = spark_read(tmp_path, where="department <> 'billing' AND day BETWEEN 2 AND 5")
    assert [row["id"] for row in preview.first_rows] == ["2-r1", "2-r2"]
    assert [preview.counts[key] for key in ("read", "filtered", "files_not_opened")] == [3, 1, 2]
    with pytest.raises(InputError, match=r"b\.json"):
        spark_read(tmp_path, where="day = 2 OR department IS NOT NULL")


@pytest.mark.parametrize("through_hadoop", [False, True])
def test_every_file_is_read_or_named(spark_read, tmp_path, monkeypatch, through_hadoop):
    if through_hadoop:  # as for an object store
        monkeypatch.setattr(listing.locations, "on_this_machine", lambda path: None)
    write_days(tmp_path)
    for name in ("top.jsonl", "_billing.jsonl", ".copy.jsonl", "_SUCCESS"):
        write_jsonl(tmp_path / name, [row | {"id": name + row["id"]} for row in make_rows(2)])
    with pytest.warns(ScoreWarning, match=r"Not read.*: \S*/\.copy\.jsonl\.$"):
        preview = spark_read(tmp_path / "**/*.{jsonl,csv}")
    assert (preview.rows, preview.counts["files_skipped"]) == (10, 1)


@pytest.mark.ci
def test_where_only_spark_can_list_a_hidden_data_file_is_refused(spark, tmp_path):
    write_days(tmp_path)
    (tmp_path / "_SUCCESS").touch()
    assert len(listing.list_files(spark, None, str(tmp_path))) == 2
    write_jsonl(tmp_path / "day=2/_b.jsonl", make_rows(1))
    for path in (tmp_path, tmp_path / "*/*.jsonl"):
        with pytest.raises(InputError, match="starts with _"):
            listing.list_files(spark, None, str(path))
    assert len(listing.list_files(spark, None, f"{tmp_path}/*/a*")) == 2


def test_parquet_with_times_in_nanoseconds_is_read_in_its_zone(spark_read, tmp_path):
    times = pd.to_datetime(["2031-01-06 23:30", "2031-01-07 00:30"]).astype("datetime64[ns]")
    pd.DataFrame(make_rows(2)).assign(at=times).to_parquet(tmp_path / "a.parquet")
    preview = spark_read(tmp_path, time_column="at", date="2031-01-06", timezone="Asia/Tokyo")
    assert [row["id"] for row in preview.first_rows] == ["r0"]


def test_a_part_of_a_delta_table_is_refused(spark_read, spark, tmp_path):
    frame = spark.createDataFrame(pd.DataFrame(make_rows(3)).assign(day=1))
    frame.write.format("delta").partitionBy("day").save(str(tmp_path / "table"))
    for part in ("table/day=1", "table/*/*.parquet", "."):
        with pytest.raises(InputError, match=f"Delta table {tmp_path}/table,"):
            spark_read(tmp_path / part)


def test_where_guesses_no_type_from_the_first_rows(spark_read, tmp_path):
    frame = pd.DataFrame(make_rows(1_103)).assign(
        release=["2"] * 1_100 + ["2b", "1", "2b"], build=["1.1"] * 1_102 + ["1.10"]
    )
    frame.to_csv(tmp_path / "a.csv")
    assert spark_read(tmp_path, where="release <> '1' AND build <> '1.10'").rows == 1_101


@pytest.mark.parametrize(
    "odd", ["id,answer,reference\n9,a,b\n", "9,a,b\n", "candidate,reference\na,b\n"]
)
def test_a_file_with_another_header_is_named(spark_read, tmp_path, odd):
    (tmp_path / "a.csv").write_text(odd)
    (tmp_path / "b.csv").write_text("id,candidate,reference\n1,a,b\n")
    with pytest.raises(InputError, match=r"but not in \S*a\.csv"):
        spark_read(tmp_path)


def test_an_odd_parquet_file_and_a_guessed_code_page_get_warnings(spark_read, tmp_path):
    frame = pd.DataFrame(make_rows(3))
    frame[:1].to_parquet(tmp_path / "a.parquet")
    frame[1:2].rename(columns={"candidate": "answer"}).to_parquet(tmp_path / "b.parquet")
    frame[2:].assign(candidate="The café").to_csv(tmp_path / "c.csv", encoding="cp1252")
    with pytest.warns(ScoreWarning) as caught:
        assert spark_read(tmp_path).rows == 3
    said = " ".join(str(warning.message) for warning in caught)
    assert all(part in said for part in ("b.parquet", "cp1252", "c.csv", "--encoding"))


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_a_clean_file_is_split_across_tasks(spark, tmp_path, name):
    frame = pd.DataFrame(make_rows(1_000)).assign(candidate='one, "two"')
    WRITERS["a.csv" if name == "a.csv" else "d.jsonl"](frame, tmp_path / name)
    request = Request({role: Wanted(role, "") for role in ("id", "candidate")})
    spark.conf.set("spark.sql.files.maxPartitionBytes", "20000")
    try:
        with open_input(spark, str(tmp_path / name), request) as source:
            rows = source.rows.frame.selectExpr(
                "id", "candidate", "spark_partition_id() task"
            ).toPandas()
    finally:
        spark.conf.unset("spark.sql.files.maxPartitionBytes")
    assert sorted(zip(rows["id"], rows["candidate"], strict=True)) == sorted(
        zip(frame["id"], frame["candidate"], strict=True)
    )
    assert rows["task"].nunique() >= 4


def test_a_parquet_file_that_cannot_be_read_is_named(spark_read, tmp_path):
    content = pd.DataFrame(make_rows(3)).to_parquet()
    (tmp_path / "a.parquet").write_bytes(content)
    (tmp_path / "half.parquet").write_bytes(content[:200])
    with pytest.raises(InputError, match=r"half\.parquet cannot be read"):
        spark_read(tmp_path)
