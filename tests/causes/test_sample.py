"""The sample that `why` takes of two nights that are too large to search whole."""

import numpy as np
import pytest

from bertscore_udf.analysis.slicing import group_column
from bertscore_udf.causes.sample import MOST_ROWS, _thinned
from bertscore_udf.engine.batches import INTEGER, NUMBER, TEXT
from bertscore_udf.engine.local import LocalDataset
from bertscore_udf.stats.slices import Slice

ROWS = 100_000  # a night
POPULAR_ROWS = 10_000  # of one question
TEAM = group_column("team")


@pytest.fixture(scope="module")
def sampled():
    """Each other question has two rows a night. A tenth of those are the small team's."""
    numbers = np.tile(np.arange(ROWS), 2)
    is_popular = numbers >= ROWS - POPULAR_ROWS
    columns = {
        "night": np.repeat([0, 1], ROWS),
        "id": [f"r{number}" for number in numbers],
        "question": np.where(is_popular, "popular", (numbers // 2).astype(str)).tolist(),
        TEAM: np.where((numbers // 2 % 10 == 0) & ~is_popular, "small", "large").tolist(),
        "weight": np.full(2 * ROWS, 3.0),
    }
    types = {"night": INTEGER, "id": TEXT, "question": TEXT, TEAM: TEXT, "weight": NUMBER}
    focus = Slice("team", ("small",)), 9_000
    return _thinned(LocalDataset(columns, types), [ROWS, ROWS], focus).collect()


def test_the_weights_add_up_to_each_nights_and_each_teams(sampled):
    totals = sampled.groupby([TEAM, "night"])["weight"].sum()
    assert totals["large"].tolist() == pytest.approx([3 * 91_000] * 2, rel=0.02)
    assert totals["small"].tolist() == pytest.approx([3 * 9_000] * 2, rel=0.02)


def test_the_slice_that_failed_is_sampled_more_densely(sampled):
    counts = sampled[TEAM].value_counts()
    assert counts["small"] == 2 * 9_000
    assert counts["large"] / (2 * 91_000) == pytest.approx(MOST_ROWS / ROWS, rel=0.02)


def test_a_question_is_drawn_whole_on_both_sides_unless_it_is_popular(sampled):
    counts = sampled.groupby(["question", "night"]).size().unstack(fill_value=0)
    assert (counts.drop("popular") == 2).all(axis=None)
    expected = POPULAR_ROWS * MOST_ROWS / ROWS
    assert counts.loc["popular"].tolist() == pytest.approx([expected] * 2, rel=0.05)
