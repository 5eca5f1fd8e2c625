import pytest
import sacrebleu
from rouge_score.rouge_scorer import RougeScorer

from bertscore_udf.signals.lexical import lexical_scores
from tests.support import make_rows


def test_scores_equal_sacrebleu_and_googles_rouge():
    rouge = RougeScorer(["rouge1", "rouge2", "rougeL"])
    for row, other in zip(make_rows(40), make_rows(40, seed=1), strict=True):
        candidate, references = row["candidate"], [row["reference"], other["reference"]]
        expected = {
            name: score.fmeasure for name, score in rouge.score_multi(references, candidate).items()
        }
        expected["bleu"] = sacrebleu.sentence_bleu(candidate, references).score
        expected["chrf"] = sacrebleu.sentence_chrf(candidate, references).score
        assert lexical_scores(candidate, references, "en").numbers == pytest.approx(expected)


@pytest.mark.parametrize(
    ("candidate", "reference", "rouge1"),
    [
        ("Возврат отправлен", "возврат получен", 0.5),
        ("已经退款", "没有退款", 0.5),
        ("किला बड़ा है", "किला छोटा है", 2 / 3),
        ("", "paid", 0),
    ],
)
def test_rouge_works_outside_ascii(candidate, reference, rouge1):
    assert lexical_scores(candidate, [reference], "und").numbers["rouge1"] == pytest.approx(rouge1)
