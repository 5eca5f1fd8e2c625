"""Which NLI model the grader uses for which language."""

from bertscore_udf.metric.nli import NliModel, default_nli_models, find_nli_model

WORDS, ENTAILMENT = "words", "entailment"  # the values of --grader that name no model
ENGLISH_MODEL = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
# Those of CC100, on which mDeBERTa and XLM-R were pretrained. Entailment carries over from the 15
# that they were tuned on: it was measured on Catalan, Basque and Galician, which are not tuned.
_CC100 = (
    "af am ar as az be bg bn br bs ca cs cy da de el en eo es et eu fa fi fr fy ga gd gl gu ha he "
    "hi hr hu hy id is it ja jv ka kk km kn ko ku ky la lo lt lv mg mk ml mn mr ms my nb ne nl no "
    "om or pa pl ps pt ro ru sa sd si sk sl so sq sr su sv sw ta te th tl tr ug uk ur uz vi xh yi "
    "zh"
)
_PRETRAINING_LANGUAGES = tuple(_CC100.split())


def find_grader_models(
    grader: str, language: str | None, trust_remote_code: bool
) -> tuple[NliModel, ...]:
    """Downloaded and checked. `language` is None where each row names its own."""
    names = [] if grader in (WORDS, ENTAILMENT) else [grader]
    if grader == ENTAILMENT:
        names = default_nli_models(language, ENGLISH_MODEL, _PRETRAINING_LANGUAGES)
    return tuple(
        find_nli_model(name, "--grader", trust_remote_code, _PRETRAINING_LANGUAGES)
        for name in names
    )
