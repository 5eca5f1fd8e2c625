"""Caches of bounded size for functions of a word or of a text."""

from collections.abc import Callable, Hashable
from functools import cache, wraps
from typing import Any, TypeVar, cast

Value = TypeVar("Value")
Function = TypeVar("Function", bound=Callable[..., Any])
_MAX_WORDS, _MAX_WORD_CHARACTERS = 200_000, 40
_CHARACTERS_PER_ENTRY = 20  # added to each call's texts, so that short texts are bounded too


class WordMemo(dict[str, Value]):
    """A function's value for each word. It is quicker than `lru_cache`, and keeps no long text."""

    def __init__(self, function: Callable[[str], Value]) -> None:
        self._function = function

    def __missing__(self, word: str) -> Value:
        value = self._function(word)
        if len(word) <= _MAX_WORD_CHARACTERS:
            if len(self) >= _MAX_WORDS:
                self.clear()
            self[word] = value
        return value


def text_cache(max_characters: int) -> Callable[[Function], Function]:
    """Like `functools.cache`, but it is emptied when its string arguments reach this total length.

    `lru_cache` bounds the number of entries, which does not bound the memory for long texts.
    Callers share the cached values, so they must not change them.
    """

    def decorate(function: Function) -> Function:
        cached_characters = 0

        @cache
        @wraps(function)
        def cached(*arguments: Hashable) -> Any:
            nonlocal cached_characters
            if cached_characters >= max_characters:
                cached.cache_clear()
                cached_characters = 0
            cached_characters += _CHARACTERS_PER_ENTRY
            for argument in arguments:
                if isinstance(argument, str):
                    cached_characters += len(argument)
            return function(*arguments)

        return cast(Function, cached)

    return decorate
