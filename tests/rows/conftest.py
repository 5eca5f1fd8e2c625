import pytest

from bertscore_udf.config import InputSettings, load_config
from bertscore_udf.job.preview import preview


@pytest.fixture(scope="module")
def read(spark):
    """What `bertscore preview` finds, with the rows in the order of their ids."""

    def rows(source=None, **given):
        config = load_config({"input": source, **given})
        found = preview(config.section(InputSettings), config.day, 100_000, spark)
        found.first_rows.sort(key=lambda row: row["id"])
        return found

    return rows
