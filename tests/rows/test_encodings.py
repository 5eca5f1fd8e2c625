import bz2
import gzip
import json
import lzma
import random
import subprocess
import sys
import threading
import tracemalloc
import zipfile

import pandas as pd
import pytest

from bertscore_udf.errors import InputError, ScoreWarning
from bertscore_udf.rows.extraction import Extraction
from bertscore_udf.rows.file_summaries import FileSummary, check_summaries
from bertscore_udf.rows.files.charset import SAMPLE_BYTES
from bertscore_udf.rows.files.detection import sniff
from bertscore_udf.rows.files.lines import read_lines
from bertscore_udf.rows.files.streams import unpacked_size
from bertscore_udf.rows.request import Request, Wanted
from tests.rows.test_formats import HEADER, as_csv, as_xlsx

MB = 2**20
REQUEST = Request({name: Wanted(name, "") for name in HEADER})
ENGLISH = ["The refund is paid on Monday.", "Your order has shipped.", "Reset it in Settings."]
EXPORTS = {
    "French": ("cp1252", "Le remboursement a été envoyé.|Où est mon colis ?|Ça coûte 12 €."),
    "German": ("cp1252", "Die Gebühr beträgt 5 €.|Viele Grüße aus München.|Wir öffnen um neun."),
    "Spanish": ("cp1252", "¿Dónde está mi pedido?|Llegará mañana.|Cambie la contraseña aquí."),
    "Portuguese": ("cp1252", "Não recebi nada.|A devolução é gratuita.|Você já pode pagar."),
    "Italian": ("cp1252", "Il rimborso è stato inviato.|Arriverà lunedì.|Grazie per l’acquisto."),
    "Polish": ("cp1250", "Dziękuję za zamówienie.|Zwrot został wysłany.|Paczka dotrze w środę."),
    "Czech": ("cp1250", "Děkujeme za objednávku.|Balík dorazí ve středu.|Zboží je již na cestě."),
    "Turkish": ("cp1254", "İade gönderildi.|Siparişiniz için teşekkürler.|Ödemeniz alındı."),
    "Russian": ("cp1251", "Возврат отправлен.|Деньги в пути.|Спасибо за ваш заказ."),
    "Japanese": (
        "cp932",
        "返金は完了しました。|ご注文ありがとうございます。|①荷物は明日届きます。",
    ),
    "Simplified Chinese": ("gbk", "退款已经发出。|感谢您的订单。|包裹将在周三送达。"),
    "Traditional Chinese": ("big5", "退款已經發出。|感謝您的訂單。|包裹將在週三送達。"),
    "Korean": ("cp949", "환불이 완료되었습니다.|주문해 주셔서 감사합니다.|배송은 오일 걸립니다."),
}
COMPRESSORS = [gzip.compress, bz2.compress, lzma.compress]


def make_rows(texts, count=3):
    return [
        [f"r{number}", texts[number % len(texts)], texts[(number + 1) % len(texts)]]
        for number in range(count)
    ]


def rows_in(language, count=3):
    return make_rows(EXPORTS[language][1].split("|"), count)


def export(rows, encoding="utf-8"):
    return as_csv([HEADER, *rows], lineterminator="\r\n").encode(encoding)


def read(content, name="logs.csv"):
    """The rows that were read, and the file's summary. A malformed row is all None."""
    *rows, last = Extraction(REQUEST).rows([content], name, 0)
    return [row[: len(HEADER)] for row in rows], FileSummary(**json.loads(last[-1]))


@pytest.mark.parametrize("count", [3, 300])
@pytest.mark.parametrize("language", EXPORTS)
def test_an_export_in_a_code_page_is_read_as_written(language, count):
    rows = rows_in(language, count)
    read_rows, summary = read(export(rows, EXPORTS[language][0]))
    assert read_rows == rows
    assert summary.guessed_encoding


@pytest.mark.parametrize("language", ["Polish", "Turkish", "Russian", "Simplified Chinese"])
def test_many_english_rows_do_not_hide_the_code_page_of_a_few_others(language):
    rows = make_rows(ENGLISH, 500) + rows_in(language)
    assert read(export(rows, EXPORTS[language][0]))[0] == rows


@pytest.mark.parametrize("count", [2, 5_000])
@pytest.mark.parametrize(
    "text", ["It costs 5 €.", "We’ll pay £20.", "The café", "Ask José Muñoz.", "naïve", "Acme®"]
)
def test_english_with_a_few_other_characters_is_windows_1252(text, count):
    rows = [*make_rows(ENGLISH, count), ["ID3", "It is paid.", text]]
    read_rows, summary = read(export(rows, "cp1252"))
    assert (read_rows, summary.guessed_encoding) == (rows, "cp1252")


def test_an_accent_at_the_very_end_of_a_short_file_is_not_taken_for_cut_utf8():
    rows = [["1", "It is paid.", "The café"]]
    assert read(export(rows, "cp1252").rstrip())[0] == rows


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    "text", ["Dziękuję", "返金は完了しました。", "👍🎉", "\x1b[31mred", '<meta charset="koi8-r"> é']
)
def test_unicode_is_read_without_a_warning(text, encoding):
    rows = make_rows([text])
    read_rows, summary = read(export(rows, encoding))
    assert (read_rows, check_summaries([summary], REQUEST)) == (rows, [])


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_utf16_that_spark_cut_at_a_line_feed_is_still_utf16(encoding):
    sample = export(rows_in("Polish"), encoding).removesuffix(b"\0")
    assert sniff(sample, "logs.csv", REQUEST).encoding == encoding


@pytest.mark.parametrize("ending", [b"", "語".encode()[:1], "語".encode()[:2]])
def test_an_ascii_start_means_utf8_even_if_the_sample_ends_inside_a_character(ending):
    sample = export(make_rows(ENGLISH, 6_000))[:SAMPLE_BYTES] + ending
    assert sniff(sample, "logs.csv", REQUEST).encoding == "utf-8"


def test_a_damaged_byte_in_utf8_makes_only_its_row_malformed():
    rows = rows_in("French")
    read_rows, summary = read(export(rows).replace(b"r1,", b"r1,\xff"))
    assert (read_rows, summary.guessed_encoding) == ([rows[0], [None] * 3, rows[2]], None)


@pytest.mark.parametrize(
    "content",
    [export([["1", "Dziękuję", "The refund is paid."]], "cp1250"), random.Random(0).randbytes(999)],
    ids=["one Polish word", "binary"],
)
def test_an_unclear_encoding_is_refused_with_the_way_out(content):
    with pytest.raises(InputError, match=r"logs\.csv is not UTF-8.* --encoding"):
        check_summaries([read(content)[1]], REQUEST)


def test_each_guessed_encoding_is_named_with_its_files():
    summaries = [
        read(export(rows_in(language), EXPORTS[language][0]), f"{language}.csv")[1]
        for language in ("Polish", "Turkish", "Czech")
    ]
    first, second = check_summaries(summaries, REQUEST)
    assert "cp1250: Polish.csv, Czech.csv" in first
    assert "cp1254: Turkish.csv" in second


def test_a_plain_text_file_in_a_code_page_is_read_with_a_warning(tmp_path):
    texts = EXPORTS["Polish"][1].split("|")
    (tmp_path / "answers.txt").write_text("\n".join(texts), encoding="cp1250")
    with pytest.warns(ScoreWarning, match="read as cp1250"):
        assert read_lines(str(tmp_path / "answers.txt"), None) == texts


@pytest.mark.parametrize("name", ["logs.csv", "logs.gz", "logs.bz2"])
@pytest.mark.parametrize("compress", [*COMPRESSORS, bytes])
def test_compression_is_detected_from_the_content_in_this_thread(compress, name, monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", None)
    monkeypatch.setattr(threading.Thread, "start", None)
    rows = rows_in("Polish")
    content = export(rows, "cp1250")
    assert read(compress(content[:50]) + compress(content[50:]), name)[0] == rows


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_a_cut_or_damaged_archive_is_refused(compress):
    archive = compress(export(make_rows(ENGLISH, 300)))
    for content in (archive[:-30], archive[:-2], archive[:40] + b"\xff" * 9 + archive[49:]):
        assert read(content)[1].refusal.startswith("logs.csv is cut short or damaged")


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_an_archive_is_not_taken_for_text_that_spark_can_split(compress):
    with pytest.raises(InputError):
        sniff(compress(export(make_rows(ENGLISH, 3_000))), "logs.csv", REQUEST)


def test_a_failure_to_deliver_plain_bytes_is_not_blamed_on_the_file():
    def chunks():
        yield export(make_rows(ENGLISH))
        raise ConnectionError

    with pytest.raises(ConnectionError):
        list(Extraction(REQUEST).rows(chunks(), "logs.csv", 0))


def size_of(tmp_path, content, limit=100 * MB):
    (tmp_path / "logs.gz").write_bytes(content)
    return unpacked_size(tmp_path / "logs.gz", limit)


@pytest.mark.parametrize("compress", [*COMPRESSORS, bytes])
def test_the_size_of_a_stream_counts_unpacked_bytes(tmp_path, compress):
    assert size_of(tmp_path, compress(b"a,b\n" * 1_000)) == 4_000


def test_counting_stops_at_the_limit_in_a_single_line_of_5_gb(tmp_path):
    archive = gzip.compress(b"a" * 10 * MB) * 500
    tracemalloc.start()
    size = size_of(tmp_path, archive)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 100 * MB < size < 150 * MB
    assert peak < 100 * MB


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_the_size_of_a_zip_file_is_the_sum_of_its_members(tmp_path, compress):
    with zipfile.ZipFile(tmp_path / "a.eval", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("samples/1.json", b" " * MB)
        archive.writestr("samples/2.json", b" " * MB)
    assert size_of(tmp_path, compress((tmp_path / "a.eval").read_bytes())) == 2 * MB


def test_the_size_of_parquet_comes_from_its_metadata_if_pyarrow_is_there(tmp_path, monkeypatch):
    content = pd.DataFrame({"text": [f"{number}{'a' * MB}" for number in range(3)]}).to_parquet()
    assert len(content) < MB
    assert size_of(tmp_path, content) == pytest.approx(3 * MB, rel=0.01)
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    assert size_of(tmp_path, content) == len(content)


@pytest.mark.parametrize(
    "content",
    [gzip.compress(b"a" * 999)[:-9], as_xlsx([HEADER])[:-99], b"PAR1 and no more", b""],
    ids=["gzip", "xlsx", "parquet", "empty"],
)
def test_a_damaged_file_has_its_size_on_disk(tmp_path, content):
    assert size_of(tmp_path, content) == len(content)
