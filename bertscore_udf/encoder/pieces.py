"""Tokenizers for the model families that use SentencePiece, with the rules that they add to it.

Their tokenizer.json comes close, but breaks ties and splits "1," differently.
"""

import unicodedata
from pathlib import Path
from typing import Any

from bertscore_udf.encoder.checkpoint import read_json

_WORD_START = "▁"


def lower_by_character(text: str) -> str:
    """Lower-cases as transformers 4 does: a word's last Σ becomes σ, and not ς."""
    return text.replace("Σ", "σ").lower()


class Pieces:
    file = "spiece.model"
    frame: tuple[list[str], list[str]] = ([], ["</s>"])
    lower_by_default = False

    def __init__(self, folder: Path, settings: dict[str, Any]) -> None:
        from sentencepiece import SentencePieceProcessor

        self._model = SentencePieceProcessor(model_file=str(folder / self.file))
        self._settings = settings
        self._lower = settings.get("do_lower_case", self.lower_by_default)
        added = read_json(folder / "added_tokens.json")
        self._added = {token: name for name, token in added.items()}
        self.start, self.end = (
            [added.get(name, self._id(name)) for name in names] for names in self.frame
        )

    def encode(self, texts: list[str]) -> list[list[int]]:
        return self._model.encode(list(map(lower_by_character, texts)) if self._lower else texts)

    def piece(self, token: int) -> str:
        return self._added.get(token) or self._model.id_to_piece(self._sentencepiece_id(token))

    def decode(self, tokens: list[int]) -> str:
        return self._model.decode(
            [self._sentencepiece_id(t) for t in tokens if t not in self._added]
        )

    def _id(self, piece: str) -> int:
        return self._model.piece_to_id(piece)

    def _sentencepiece_id(self, token: int) -> int:
        return token


class _BigBird(Pieces):
    frame = (["[CLS]"], ["[SEP]"])


class _DebertaV2(Pieces):
    file, frame = "spm.model", (["[CLS]"], ["[SEP]"])


class _XlmRoberta(Pieces):
    """<s>, <pad>, </s> and <unk> come first, which moves every other piece up by one."""

    file, frame = "sentencepiece.bpe.model", (["<s>"], ["</s>"])

    def encode(self, texts: list[str]) -> list[list[int]]:
        return [[token + 1 if token else 3 for token in ids] for ids in super().encode(texts)]

    def _id(self, piece: str) -> int:
        return {"<s>": 0, "</s>": 2}[piece]

    def _sentencepiece_id(self, token: int) -> int:
        return {0: 1, 2: 2, 3: 0}.get(token, token - 1)


class _Xlnet(Pieces):
    frame = ([], ["<sep>", "<cls>"])

    def encode(self, texts: list[str]) -> list[list[int]]:
        encoded = super().encode([self._tidy(text) for text in texts])
        return [[part for token in ids for part in self._split_comma(token)] for ids in encoded]

    def _tidy(self, text: str) -> str:
        text = " ".join(text.split()) if self._settings.get("remove_space", True) else text
        text = text.replace("``", '"').replace("''", '"')
        if self._settings.get("keep_accents"):
            return text
        letters = unicodedata.normalize("NFKD", text)
        return "".join(letter for letter in letters if not unicodedata.combining(letter))

    def _split_comma(self, token: int) -> list[int]:
        """A comma after a digit is a token of its own, though the model has pieces like "1,"."""
        piece = self.piece(token)
        if not (piece.endswith(",") and piece[-2:-1].isdigit()):
            return [token]
        first, *rest = self._model.encode(piece[:-1].lstrip(_WORD_START), out_type=str)
        first = first if piece.startswith(_WORD_START) else first.lstrip(_WORD_START)
        return [self._id(part) for part in (first, *rest, ",") if part]


class _Albert(_Xlnet):
    frame, lower_by_default = (["[CLS]"], ["[SEP]"]), True


_FAMILIES = {
    "albert": _Albert,
    "bigbird": _BigBird,
    "debertav2": _DebertaV2,
    "t5": Pieces,
    "xlmroberta": _XlmRoberta,
    "xlnet": _Xlnet,
}


def load(folder: Path, family: str, settings: dict[str, Any]) -> Pieces | None:
    kind = _FAMILIES.get(family)
    if kind is None or not (folder / kind.file).is_file() or settings.get("split_by_punct"):
        return None
    return kind(folder, settings)
