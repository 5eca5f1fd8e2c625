import pandas as pd
import pytest

from bertscore_udf import InputError
from bertscore_udf.metric.languages import PER_ROW
from bertscore_udf.rows.languages import encoder_language, row_language

EN = [
    f"The parcel with the number {number} will reach you by the end of the week."
    for number in range(20)
]
DE = [
    f"Das Paket mit der Nummer {number} erreicht Sie bis zum Ende der Woche."
    for number in range(20)
]
ZH = ["北京", "上海的仓库", "星期一", "退款已经到账", "五十元", "明天早上"]
NAMES = ["Wilhelm Conrad Röntgen", "Les Misérables", "1984", "San José", "the Seine", "Der Spiegel"]


@pytest.mark.parametrize(
    ("references", "usual", "language"),
    [
        (EN, None, "en"),
        (DE, None, "de"),
        (DE, "en", "de"),
        (ZH, None, "zh"),
        (NAMES, None, "en"),
        (["12", "B"], "de", "de"),
        ([*DE, EN[0]], None, "de"),
    ],
)
def test_the_references_as_a_whole_give_the_language(references, usual, language):
    assert row_language([], references, usual)[:2] == (language, False)


def test_a_stray_row_is_named_and_a_mix_is_refused():
    assert "de, but are scored as en" in row_language([], [*EN, DE[0]], "en").warning
    with pytest.raises(InputError, match=r"de 50%, en 50%.*--language-column"):
        row_language([], [*EN, *DE], None)


def test_a_column_counts_only_if_it_holds_language_codes():
    assert row_language(["de-AT", "EN"], [*EN, *DE], None)[:2] == ("und", True)
    assert row_language(["python", "sql", "go"], EN, None)[:2] == ("en", False)
    assert row_language(["de", "fr"], EN, "en")[:2] == ("en", False)  # the users' locales


def test_a_series_keeps_its_encoder():
    assert encoder_language({"de": 9}, None) == "de"
    assert encoder_language({"en": 99, "de": 1}, None) == PER_ROW
    assert encoder_language({"en": 99, "de": 1}, "en") == "en"
    assert encoder_language({"en": 99}, PER_ROW) == PER_ROW
    assert encoder_language({"en": 50, "de": 50}, "en") == PER_ROW


@pytest.mark.ci
def test_a_run_is_scored_in_the_language_that_was_found(job):
    def night(run_id, references, **columns):
        rows = pd.DataFrame({"candidate": EN[0], "reference": references, **columns})
        return job(input=rows, run_id=run_id, series=run_id[0], language=None)

    assert "|lang:de|" in night("a1", DE).record.signature
    assert "|lang:en|" in night("b1", EN, language="en").record.signature
    stray = night("b2", [*EN, DE[0]], language=[*["en"] * 20, "de"])
    assert "|lang:en|" in stray.record.signature
    assert stray.scores.where("language = 'de'").count() == 1
