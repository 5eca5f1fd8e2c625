import pytest
from deltalake import DeltaTable
from pyspark.sql import functions as F

from bertscore_udf import open_run
from bertscore_udf.store.schemas import SLICES
from bertscore_udf.store.tables import Tables
from bertscore_udf.store.writer.commits import MAX_SMALL_FILES
from tests.support import make_rows, read_table

MANY = MAX_SMALL_FILES + 1


def as_in_format_1_with_many_runs(spark, path):
    """A partition, and so a file, for each run."""
    copies = spark.range(MANY).select(F.format_string("old-%d", "id").alias("run_id"))
    rows = spark.read.format("delta").load(path)
    many = rows.unionByName(rows.drop("run_id").crossJoin(copies)).to(rows.schema)
    writer = many.write.format("delta").partitionBy("run_id").option("overwriteSchema", "true")
    writer.save(path, mode="overwrite")


@pytest.mark.release
def test_a_run_merges_the_small_tables_files_and_every_row_stays(job, spark):
    job(make_rows(6), idf=False, date="2031-01-01").gate()
    names = ("runs", "slices", "verdicts")
    for name in names:
        as_in_format_1_with_many_runs(spark, f"{job.output}/{name}")
    before = {name: read_table(job.output, name) for name in names}
    job(make_rows(6), idf=False, run_id="two", series="other")
    for name in names:
        table, rows = DeltaTable(f"{job.output}/{name}"), read_table(job.output, name)
        assert (len(table.file_uris()), table.metadata().partition_columns) == (1, [])
        assert table.metadata().configuration["delta.enableDeletionVectors"] == "false"
        assert table.schema().fields[0].metadata["comment"] == "The run's name"
        old, kept = (
            sorted(map(repr, each[sorted(each)].to_dict("records")))
            for each in (before[name], rows[rows["run_id"] != "two"])
        )
        assert old == kept
    job(make_rows(9), idf=False, overwrite=True)
    assert open_run(job.output, "one").slices.select("rows").collect() == [(9,)]
    assert len(read_table(job.output, "runs")) == len(read_table(job.output, "slices")) == MANY + 2


@pytest.mark.release
def test_a_catalogs_table_is_merged_too(spark):
    tables = Tables(spark, "spark_catalog.compaction")
    tables.writer.prepare()
    rows = tables.writer.frame(SLICES, [{"rows": number} for number in range(MANY)])
    tables.writer.replace(SLICES, rows.repartition(MANY), run_id="one")
    assert len(tables.open(SLICES).file_names()) == MANY
    tables.writer.compact_small_tables([SLICES])
    assert (len(tables.open(SLICES).file_names()), tables.writer.read(SLICES).count()) == (1, MANY)


@pytest.mark.ci
def test_a_commit_that_lands_during_a_merge_is_not_lost(spark, tmp_path, monkeypatch):
    tables = Tables(spark, str(tmp_path))
    rows = tables.writer.frame(SLICES, [{"rows": number} for number in range(MANY)])
    tables.writer.replace(SLICES, rows.repartition(MANY), run_id="one")
    late, save = [tables.writer.frame(SLICES, [{"rows": -1}])], type(rows.write).save

    def after_another_writer(writer, *arguments, **options):
        if late:
            tables.writer.replace(SLICES, late.pop(), run_id="late")
        save(writer, *arguments, **options)

    monkeypatch.setattr(type(rows.write), "save", after_another_writer)
    tables.writer.compact_small_tables([SLICES])
    assert sorted(read_table(tmp_path, "slices")["rows"]) == list(range(-1, MANY))
