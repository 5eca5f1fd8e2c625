"""Turns text into the token ids that bert-score gets on transformers 4.46.3, on any version.

transformers rebuilds a tokenizer from its own classes, and the result has changed between
versions. A model's tokenizer file does not change, so known model families are read from it.
"""

import re
from array import array
from collections.abc import Callable
from dataclasses import dataclass, replace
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

_MAX_MEAN_WORD_LENGTH = 12  # characters; above this, the script probably has no spaces
_BETWEEN_WORDS = re.compile(r"(?<=\S) (?=\S)")
ID_BYTES = 4
Encode = Callable[[list[str]], list[list[int]]]
EncodePacked = Callable[[list[str]], list[bytes]]


def pack_ids(ids: list[int]) -> bytes:
    """Token ids as int32 bytes, which are much faster to join and to hash than a list."""
    return array("i", ids).tobytes()


def unpack_ids(packed_ids: bytes) -> list[int]:
    return array("i", packed_ids).tolist()


def _packing(encode: Encode) -> EncodePacked:
    return lambda texts: [pack_ids(ids) for ids in encode(texts)]


@dataclass(frozen=True)
class Vocabulary:
    encode_packed: EncodePacked  # without start and end tokens
    piece: Callable[[int], str]
    decode: Callable[[list[int]], str]
    start: list[int]
    end: list[int]
    # Start and end tokens that weigh 1 without IDF: bert-score zeroes only `cls` and `sep`.
    weighed: frozenset[int] = frozenset()

    def encode(self, texts: list[str]) -> list[list[int]]:
        return [unpack_ids(packed_ids) for packed_ids in self.encode_packed(texts)]


def load_vocabulary(folder: Path, trust_remote_code: bool, fast: bool = False) -> Vocabulary:
    """`fast` is bert-score's use_fast_tokenizer: no SentencePiece, and no leading space."""
    settings = read_json(folder / "tokenizer_config.json")
    family = _family(read_json(folder / "config.json") | settings)
    family = "pretrained" if fast and family in _LEADING_SPACE else family
    try:
        model = None if fast else pieces.load(folder, family, settings)
        if model:
            weighed = frozenset(model.end if family == "t5" else ())
            return Vocabulary(
                _packing(model.encode), model.piece, model.decode, model.start, model.end, weighed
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
    if family in _WORDPIECE | _LEADING_SPACE and all(token.special for token in added):
        by_word = _word_by_word(tokenizer, family, vocabulary.encode_packed)
        return replace(vocabulary, encode_packed=by_word)
    return vocabulary


def _word_by_word(tokenizer: Any, family: str, encode_whole: EncodePacked) -> EncodePacked:
    """Caches the ids of words. This is exact in families where no token spans a single space."""
    space = " " if family in _LEADING_SPACE else ""
    ids_of_word = WordMemo(
        lambda word: pack_ids(tokenizer.encode(space + word, add_special_tokens=False).ids)
    )

    def encode_by_words(text: str) -> bytes | None:
        words = text.split(" ")
        if len(text) > _MAX_MEAN_WORD_LENGTH * len(words):
            return None
        # These tokenizers have tokens for runs of white space, so a run must not be split.
        if space and words != text.split():
            words = _BETWEEN_WORDS.split(text)
        return b"".join(map(ids_of_word.__getitem__, words))

    def encode(texts: list[str]) -> list[bytes]:
        encoded = [encode_by_words(text) for text in texts]
        unspaced_texts = [text for text, ids in zip(texts, encoded, strict=True) if ids is None]
        unspaced_ids = iter(encode_whole(unspaced_texts))
        return [next(unspaced_ids) if ids is None else ids for ids in encoded]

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

    start, end = _start_and_end_tokens(tokenizer.encode(space + "a").ids, encode(["a"])[0])
    if family == "blenderbot" and not end:  # transformers 5 leaves it out
        end = [tokenizer.token_to_id("</s>")]
    weighed = frozenset(filter(weighs, start + end))
    return Vocabulary(
        _packing(encode), tokenizer.id_to_token, tokenizer.decode, start, end, weighed
    )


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
            texts = list(map(pieces.lower_by_character, texts))
        return [tokenizer.convert_tokens_to_ids(tokenizer.tokenize(text)) for text in texts]

    start, end = _start_and_end_tokens(tokenizer.encode("a"), encode(["a"])[0])
    weighed = frozenset(filter(weighs, start + end))
    return Vocabulary(
        _packing(encode), tokenizer.convert_ids_to_tokens, tokenizer.decode, start, end, weighed
    )


def _start_and_end_tokens(
    with_special_tokens: list[int], body: list[int]
) -> tuple[list[int], list[int]]:
    start = next(
        i for i in range(len(with_special_tokens)) if with_special_tokens[i : i + len(body)] == body
    )
    return with_special_tokens[:start], with_special_tokens[start + len(body) :]
