"""Text to token ids, as bert-score on transformers 4.46.3 has it, whatever is installed.

transformers rebuilds a tokenizer from its own classes, and the result has changed between
versions. A model's own tokenizer file has not, so the known families are read from that.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

from bertscore_udf.encoder import pieces
from bertscore_udf.encoder.checkpoint import read_json
from bertscore_udf.errors import InputError, cause_of
from bertscore_udf.memo import WordMemo

_WORDPIECE = {"bert", "distilbert", "electra"}
_LEADING_SPACE = {"roberta", "gpt2"}
_READ_FROM_FILE = {
    *_WORDPIECE,
    *_LEADING_SPACE,
    *("albert", "bart", "deberta", "debertav2", "longformer", "mpnet", "xlmroberta", "xlnet"),
    *("modernbert", "pretrained", "t5", "tokenizersbackend"),
}

_LONGEST_MEAN_WORD = 12  # characters; a text of longer ones is written without spaces
_BETWEEN_WORDS = re.compile(r"(?<=\S) (?=\S)")
Encode = Callable[[list[str]], list[list[int]]]


@dataclass(frozen=True)
class Vocabulary:
    encode: Encode  # without start and end tokens
    piece: Callable[[int], str]
    decode: Callable[[list[int]], str]
    start: list[int]
    end: list[int]
    # Start and end tokens that weigh 1 without IDF: bert-score zeroes only `cls` and `sep`.
    weighed: frozenset[int] = frozenset()


def load_vocabulary(folder: Path, trust_remote_code: bool, fast: bool = False) -> Vocabulary:
    """`fast` is bert-score's use_fast_tokenizer: no SentencePiece, and no leading space."""
    settings = read_json(folder / "tokenizer_config.json")
    family = _family(read_json(folder / "config.json") | settings)
    family = "pretrained" if fast and family in _LEADING_SPACE else family
    try:
        if model := None if fast else pieces.load(folder, family, settings):
            weighed = frozenset(model.end if family == "t5" else ())
            return Vocabulary(
                model.encode, model.piece, model.decode, model.start, model.end, weighed
            )
        if family in _READ_FROM_FILE and (folder / "tokenizer.json").is_file():
            return _tokenizer_file(folder / "tokenizer.json", family, settings)
        return _through_transformers(folder, family, trust_remote_code)
    except Exception as error:  # tokenizers raises the bare class
        raise InputError(f"The tokenizer in {folder} did not load: {cause_of(error)}") from error


def _family(settings: dict[str, Any]) -> str:
    name = str(settings.get("tokenizer_class") or settings.get("model_type"))
    return name.removesuffix("Fast").removesuffix("Tokenizer").replace("-", "").lower()


def _tokenizer_file(path: Path, family: str, settings: dict[str, Any]) -> Vocabulary:
    from tokenizers import Tokenizer, normalizers

    tokenizer = Tokenizer.from_file(str(path))
    if family in _WORDPIECE:  # bert-score's tokenizer obeys the settings, not the file
        tokenizer.normalizer = normalizers.BertNormalizer(
            handle_chinese_chars=settings.get("tokenize_chinese_chars", True),
            strip_accents=settings.get("strip_accents"),
            lowercase=settings.get("do_lower_case", True),
        )
    vocabulary = _from_backend(tokenizer, family, lambda token: family == "t5")
    added = tokenizer.get_added_tokens_decoder().values()
    if family in _WORDPIECE | _LEADING_SPACE and all(each.special for each in added):
        return replace(vocabulary, encode=_word_by_word(tokenizer, family, vocabulary.encode))
    return vocabulary


def _word_by_word(tokenizer: Any, family: str, whole: Encode) -> Encode:
    """In these families no token reaches across a single space, so a word is tokenized once."""
    space = " " * (family in _LEADING_SPACE)
    known = WordMemo(lambda word: tokenizer.encode(space + word, add_special_tokens=False).ids)

    def by_words(text: str) -> list[int] | None:
        words = text.split(" ")
        if len(text) > _LONGEST_MEAN_WORD * len(words):
            return None
        if space and words != text.split():  # white space has tokens, and a run of it is one piece
            words = _BETWEEN_WORDS.split(text)
        return [*chain.from_iterable(map(known.__getitem__, words))]

    def encode(texts: list[str]) -> list[list[int]]:
        found = [*map(by_words, texts)]
        others = iter(whole([text for text, ids in zip(texts, found, strict=True) if ids is None]))
        return [next(others) if ids is None else ids for ids in found]

    return encode


def _from_backend(tokenizer: Any, family: str, weighs: Callable[[int], bool]) -> Vocabulary:
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.encode_special_tokens = True  # a literal [SEP] is plain text
    space = " " if family in _LEADING_SPACE else ""
    encode_batch = getattr(tokenizer, "encode_batch_fast", tokenizer.encode_batch)

    def encode(texts: list[str]) -> list[list[int]]:
        spaced = [space + text for text in texts]
        return [encoding.ids for encoding in encode_batch(spaced, add_special_tokens=False)]

    start, end = _frame(tokenizer.encode(space + "a").ids, encode(["a"])[0])
    if family == "blenderbot" and not end:  # transformers 5 leaves it out
        end = [tokenizer.token_to_id("</s>")]
    weighed = frozenset(filter(weighs, start + end))
    return Vocabulary(encode, tokenizer.id_to_token, tokenizer.decode, start, end, weighed)


def _through_transformers(folder: Path, family: str, trust_remote_code: bool) -> Vocabulary:
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(
        folder, trust_remote_code=trust_remote_code, split_special_tokens=True
    )

    def weighs(token: int) -> bool:
        return token not in (tokenizer.cls_token_id, tokenizer.sep_token_id)

    if hasattr(tokenizer, "backend_tokenizer"):
        return _from_backend(tokenizer.backend_tokenizer, family, weighs)

    def encode(texts: list[str]) -> list[list[int]]:
        if getattr(tokenizer, "do_lower_case", False):  # transformers 5 no longer does this first
            texts = list(map(pieces.lower_each, texts))
        return [tokenizer.convert_tokens_to_ids(tokenizer.tokenize(text)) for text in texts]

    start, end = _frame(tokenizer.encode("a"), encode(["a"])[0])
    weighed = frozenset(filter(weighs, start + end))
    return Vocabulary(
        encode, tokenizer.convert_ids_to_tokens, tokenizer.decode, start, end, weighed
    )


def _frame(framed: list[int], body: list[int]) -> tuple[list[int], list[int]]:
    at = next(i for i in range(len(framed)) if framed[i : i + len(body)] == body)
    return framed[:at], framed[at + len(body) :]
