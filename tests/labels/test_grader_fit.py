import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from bertscore_udf.grader.grade import Grade
from bertscore_udf.grader.logistic import Evidence
from bertscore_udf.labels.grader_fit import fit_grader


def rows_of(language, count, grade, seed=0):
    draw = np.random.default_rng(seed)
    built_in, overlap, consistency = draw.random((3, count))
    return pd.DataFrame(
        {
            "language": language,
            "question": [f"{language}{at // 2}" for at in range(count)],
            "weight": 1.0,
            "grade": grade(built_in, overlap, draw.normal(0, 0.1, count)).astype(float),
            "built_in": built_in,
            "evidence": [
                Evidence(*row, 1.0, 1.0) for row in zip(built_in, consistency, overlap, strict=True)
            ],
        }
    )


def test_a_fit_is_kept_for_the_languages_in_which_it_is_clearly_better():
    parts = [
        rows_of("de", 300, lambda c, p, noise: p + noise > 0.5),
        rows_of("en", 300, lambda c, p, noise: c + noise > 0.5),
        rows_of("fr", 20, lambda c, p, noise: p + noise > 0.5),
    ]
    fit, (german, english, french) = fit_grader(pd.concat(parts))
    assert list(fit.weights) == ["de"]
    assert english.built_in == pytest.approx(roc_auc_score(parts[1]["grade"], parts[1]["built_in"]))
    fresh = rows_of("de", 2_000, lambda c, p, noise: p + noise > 0.5, seed=1)
    values = [fit.applied_to(Grade(0.5, "", row), "de").probability for row in fresh["evidence"]]
    assert german.fitted == pytest.approx(roc_auc_score(fresh["grade"], values), abs=0.03)
    assert french.fitted is None
    assert fit.applied_to(Grade(0.3, "", Evidence(1, 1, 1, 1, 1)), "fr").probability == 0.3
    assert fit.applied_to(Grade(0.0, "", declines=True), "de").probability == 0


def test_grades_are_fitted_and_noise_is_not():
    rows = rows_of("en", 200, lambda c, p, noise: np.clip(np.round(4 * (p + noise)) / 4, 0, 1))
    fit, (found,) = fit_grader(rows)
    assert found.built_in == pytest.approx(spearmanr(rows["grade"], rows["built_in"])[0])
    assert fit
    assert found.fitted > 0.85
    noise = (rows_of("en", 100, lambda c, p, noise: noise > 0, seed) for seed in range(20))
    assert sum(fit_grader(each)[0] is not None for each in noise) <= 2
