"""Functions that change the case or the ends of strings, or quote them."""

from __future__ import annotations

import re
from collections.abc import Callable

from pushcm.compiler.functions.api import function, function_error
from pushcm.language.types import iterate, type_label
from pushcm.language.values import Value, entries, flatten, is_number, make_hash

_TEXT = "Variant[String, Numeric]"
_TEXTS = f"Variant[{_TEXT}, Array[{_TEXT}], Iterator[{_TEXT}]]"
_NESTED_TEXTS = "Variant[String, Numeric, Array, Hash]"
_WHITE_SPACE = "\0\t\n\v\f\r "
_SHELL_SAFE = re.compile(r"[\w@%+=:,./-]+", re.ASCII)
_LIVE_IN_DOUBLE_QUOTES = re.compile(r'[!"`$\\]')


def _each_string(value: Value, change: Callable[[str], str]) -> Value:
    """The value with every string in it changed. Numbers stay as they are."""
    if isinstance(value, str):
        return change(value)
    if is_number(value):
        return value
    if isinstance(value, dict):
        return make_hash(_each_string(entries(value), change))
    items = iterate(value)
    if items is None:
        raise function_error(f"expected only strings and numbers, but got {type_label(value)}")
    return [_each_string(item, change) for item in items]


def _lower(text: str) -> str:
    return text.replace("Σ", "σ").lower()  # Ruby has no rule for a sigma that ends a word


def _capitalized(text: str) -> str:
    return text[:1].title() + _lower(text[1:])


@function(_NESTED_TEXTS)
def upcase(value: Value) -> Value:
    return _each_string(value, str.upper)


@function(_NESTED_TEXTS)
def downcase(value: Value) -> Value:
    return _each_string(value, _lower)


@function(_TEXTS)
def capitalize(value: Value) -> Value:
    return _each_string(value, _capitalized)


@function(_TEXTS)
def camelcase(value: Value) -> Value:
    return _each_string(value, lambda text: "".join(map(_capitalized, text.split("_"))))


@function(_TEXTS)
def chomp(value: Value) -> Value:
    return _each_string(value, lambda text: text.removesuffix("\n").removesuffix("\r"))


@function(_TEXTS)
def chop(value: Value) -> Value:
    return _each_string(value, lambda text: text[: -2 if text.endswith("\r\n") else -1])


@function(_TEXTS)
def strip(value: Value) -> Value:
    return _each_string(value, lambda text: text.strip(_WHITE_SPACE))


@function(_TEXTS)
def lstrip(value: Value) -> Value:
    return _each_string(value, lambda text: text.lstrip(_WHITE_SPACE))


@function(_TEXTS)
def rstrip(value: Value) -> Value:
    return _each_string(value, lambda text: text.rstrip(_WHITE_SPACE))


@function("Variant[String, Undef, Array]")
def shellquote(*words: Value) -> str:
    return " ".join(map(_shell_word, flatten("" if word is None else word for word in words)))


def _shell_word(word: Value) -> str:
    if not isinstance(word, str):
        raise function_error(f"shellquote() quotes only strings, but got {type_label(word)}")
    if _SHELL_SAFE.fullmatch(word):
        return word
    if "'" not in word and _LIVE_IN_DOUBLE_QUOTES.search(word):
        return f"'{word}'"
    return '"' + _LIVE_IN_DOUBLE_QUOTES.sub(r"\\\g<0>", word) + '"'
