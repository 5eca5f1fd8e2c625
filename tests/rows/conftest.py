import pytest

from bertscore_udf.commands.check.inputs import read_side
from bertscore_udf.config import InputSettings, load_config
from bertscore_udf.job.preview import preview, preview_of
from bertscore_udf.rows.times import Day

ALL_ROWS = 100_000


def sorted_by_id(result):
    result.first_rows.sort(key=lambda row: row["id"])
    return result


@pytest.fixture(scope="session")
def read():
    """The preview of one small input, read by the local engine."""

    def rows(source, **given):
        config = load_config(given)
        settings = config.section(InputSettings)
        side = read_side(source, "the input", settings, None, Day.of(config.day, settings))
        return sorted_by_id(preview_of(side.checked, ALL_ROWS))

    return rows


@pytest.fixture(scope="session")
def spark_read(spark):
    """What `bertscore preview` gives. For tests of what Spark itself opens, splits or filters."""

    def rows(source=None, **given):
        config = load_config({"input": source, **given})
        return sorted_by_id(preview(config.section(InputSettings), config.day, ALL_ROWS, spark))

    return rows
