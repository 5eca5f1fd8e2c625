"""Where a night's files go: each place is tried first, and no credential is kept."""

import os

import pytest

from bertscore_udf import InputError
from bertscore_udf.redaction import sql_without_credentials, without_credentials
from bertscore_udf.spark.file_systems import input_path, spark_path
from bertscore_udf.store.files import fetch_config, require_writable, write_file
from tests.support import LAYER, make_rows, write_jsonl


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("s3a://AKIA:se/cr+et@bucket/logs", "s3a://***@bucket/logs"),
        ("https://a.blob/x?sv=1&sig=se%2Fcret", "https://a.blob/x?sv=1&sig=***"),
        (
            "https://s3/x?X-Amz-Security-Token=secret&b=1",
            "https://s3/x?X-Amz-Security-Token=***&b=1",
        ),
        (
            "jdbc:sqlserver://db;user=me;Password=secret;",
            "jdbc:sqlserver://db;user=me;Password=***;",
        ),
        *((text, text) for text in ["hdfs://nn:8020/user/a@b.c/x", "abfss://box@account/x"]),
        *((text, text) for text in ["/logs/token=7/a?.csv", "https://a/b?design=1"]),
    ],
)
def test_a_urls_credential_is_hidden_and_nothing_else(text, shown):
    assert without_credentials(text) == shown


def test_a_querys_credential_is_hidden():
    query = "select * from f(user => 'me', password => 'a b', `fs.s3a.secret.key` \"c\")"
    assert sql_without_credentials(query) == query.replace("'a b'", "'***'").replace('"c"', "'***'")


@pytest.mark.parametrize(
    ("flag", "path", "cause"),
    [
        ("--output", "/proc/eval", "cannot be written"),
        ("--report", "/proc/report.html", "cannot be written"),
        ("--report", "s3a://bucket/{date}.html", "no connector"),
        ("--report", "dbfs:/report.html", "no connector"),
        ("--output", "s3://bucket/eval", "s3a://"),
        ("--input", "gs://bucket/logs.jsonl", "no connector"),
        *(
            (flag, "s3a://key:hunter2@bucket/a.html", "holds a credential")
            for flag in ("--input", "--output", "--report", "--baseline")
        ),
    ],
)
def test_a_bad_place_is_refused_before_scoring(
    cli, spark, tiny, tmp_path, monkeypatch, flag, path, cause
):
    monkeypatch.chdir(tmp_path)
    usual = ["--input", write_jsonl("a.jsonl", make_rows(3)), "--output", "out"]
    done = cli("run", *usual, "--model", tiny, "--layer", LAYER, flag, path)
    assert (done.code, cause in done.err, "hunter2" in done.err) == (2, True, False), done.err
    assert os.listdir() == ["a.jsonl"]


@pytest.fixture
def remote(spark, tmp_path):
    """A file system that only Hadoop can reach. It lies in this test's folder."""
    key = f"fs.viewfs.mounttable.{tmp_path.name.replace('_', '-')}.link./team"
    spark.conf.set(key, tmp_path.as_uri())
    yield f"viewfs://{tmp_path.name.replace('_', '-')}/team"
    spark.conf.unset(key)


def test_a_remote_file_is_replaced_whole_and_read(spark, remote, tmp_path):
    path = f"{remote}/jobs/night.yaml"
    require_writable(path, spark)
    for series in ("old", "new"):
        assert write_file(path, f"series: {series}".encode(), spark) == path
    assert fetch_config(path) == {"series": "new"}
    assert [name for name in os.listdir(tmp_path / "jobs") if ".crc" not in name] == ["night.yaml"]
    with pytest.raises(InputError, match="does not exist"):
        fetch_config(f"{remote}/jobs/other.yaml")
    (tmp_path / "taken.html").mkdir()
    for attempt in (require_writable, lambda path, spark: write_file(path, b"", spark)):
        with pytest.raises(InputError, match="it is a folder"):
            attempt(f"{remote}/taken.html", spark)


@pytest.mark.release
def test_an_alert_names_the_remote_report_and_a_querys_password_is_stored_nowhere(
    job, spark, remote, tmp_path, monkeypatch
):
    sent = []
    monkeypatch.setattr(
        "bertscore_udf.report.alerts.sending.send",
        lambda _, alert_for: sent.extend(alert_for("").lines),
    )
    spark.createDataFrame(make_rows(40)).createOrReplaceTempView("answers")
    query = "select *, 'jdbc:postgresql://db/logs?password=hunter2' as source from answers"
    report, gate = f"{remote}/report.html", {"floors": [{"mean": 2}]}
    result = job(query=query, report=report, gate=gate, notify="json://127.0.0.1:1", idf=False)
    assert f"Report: {report}" in sent
    assert "password=***" in result.record.input
    assert "hunter2" not in result.record.model_dump_json() + (tmp_path / "report.html").read_text()


def test_a_path_without_a_scheme_is_where_spark_takes_it_to_be(spark, monkeypatch):
    monkeypatch.setenv("DATABRICKS_RUNTIME_VERSION", "16.4")
    spark.conf.set("fs.defaultFS", "dbfs:///")
    try:
        paths = ["/eval", "/dbfs/eval", "/Volumes/a/b", "dbfs:/Volumes/a/b", "s3a://b/c", "a.csv"]
        found = [input_path(spark, path) for path in paths]
        assert spark_path(spark, "out") == f"dbfs:{os.getcwd()}/out"
    finally:
        spark.conf.unset("fs.defaultFS")
    volume, local = "/Volumes/a/b", f"file:{os.getcwd()}/a.csv"
    assert found == ["dbfs:/eval", "dbfs:/eval", volume, volume, "s3a://b/c", local]
