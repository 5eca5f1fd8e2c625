"""What a function gives for each word. Texts seldom repeat, but their words do."""

from collections.abc import Callable
from typing import TypeVar

Value = TypeVar("Value")
_MOST_WORDS, _LONGEST_WORD = 200_000, 40


class WordMemo(dict[str, Value]):
    """Several times as quick as `lru_cache`, and it keeps no long text."""

    def __init__(self, function: Callable[[str], Value]) -> None:
        self._function = function

    def __missing__(self, word: str) -> Value:
        value = self._function(word)
        if len(word) <= _LONGEST_WORD:
            if len(self) >= _MOST_WORDS:
                self.clear()
            self[word] = value
        return value
