"""What each letter of a `String(value, format)` format does to a value that holds no others."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from pushcm.diagnostics import PushcmError
from pushcm.language import values
from pushcm.language.conversion.printf import Spec, bad_format, format_one, pad_text
from pushcm.language.conversion.text import base64, inspect, ruby_to_s
from pushcm.language.literals import double_quote, quote, slashed
from pushcm.language.types import Type, type_label
from pushcm.language.values import NANOSECONDS, Value

_NUMERIC: Final = "dxXobBeEfgGaA"
_ON_STRINGS: Final[dict[str, Callable[[str], str]]] = {
    "c": str.capitalize,
    "C": lambda text: "::".join(map(str.capitalize, text.rstrip(":").split("::"))),
    "u": str.upper,
    "d": lambda text: text.replace("Σ", "σ").lower(),  # Ruby has no rule for a final sigma.
    "t": lambda text: text.lstrip("\0\t\n\v\f\r ").rstrip("\0\t\n\v\f\r "),
}
#: For each letter, the usual text and the one for the `#` flag.
_UNDEF: Final = {
    "s": ("", '""'),
    "p": ("undef", '"undef"'),
    "u": ("undef", "undefined"),
    "n": ("nil", "null"),
    "v": ("n/a", "n/a"),
    "V": ("N/A", "N/A"),
} | dict.fromkeys(_NUMERIC, ("NaN", "NaN"))
_BASE64_LINE: Final = 60


def wrong_letter(spec: Spec, value: Value) -> PushcmError:
    return bad_format(f"the format '%{spec.letter}' is not applicable to {type_label(value)}")


def format_scalar(spec: Spec, value: Value) -> str:
    if isinstance(value, values.TimeValue) and spec.letter in _NUMERIC:
        whole = spec.letter in "dxXobB"
        value = value.nanoseconds // NANOSECONDS if whole else value.seconds
    if isinstance(value, (int, float)) and spec.letter in _NUMERIC:
        return format_one(spec, int(value) if isinstance(value, bool) else value)
    if isinstance(value, values.Binary) and spec.letter == "p":
        return f'Binary("{pad_text(spec, base64(value.data))}")'
    if isinstance(value, values.URI) and spec.letter == "p":
        return f"URI({quote(value.text)})"
    text = _text(spec.letter, "#" in spec.flags, value)
    if text is None:
        raise wrong_letter(spec, value)
    return pad_text(spec, text)


def _text(letter: str, alternative: bool, value: Value) -> str | None:
    match value:
        case str():
            return _string(letter, alternative, value)
        case bool():
            return _boolean(letter, alternative, value)
        case None:
            return _UNDEF[letter][alternative] if letter in _UNDEF else None
        case values.Regexp() | values.URI() if letter == "s":
            text = value.source if isinstance(value, values.Regexp) else value.text
            return quote(text) if alternative else text
        case values.Regexp():
            return slashed(value.source) if letter == "p" else None
        case int() | float() | Type() | values.Binary() | values.DEFAULT:
            plain = _quotable(letter, value)
            quoted = alternative and (letter != "p" or value is values.DEFAULT)
            return inspect(plain) if quoted and plain is not None else plain
    return {"s": ruby_to_s(value), "p": inspect(value)}.get(letter)


def _string(letter: str, alternative: bool, text: str) -> str | None:
    if letter in _ON_STRINGS:
        text = _ON_STRINGS[letter](text)
        return quote(text) if alternative else text
    if letter == "p":
        return double_quote(text) if alternative else quote(text)
    return text if letter == "s" else None


def _boolean(letter: str, alternative: bool, value: bool) -> str | None:
    if letter not in "tTyYsp":
        return None
    word = ("yes" if value else "no") if letter in "yY" else ruby_to_s(value)
    word = word.capitalize() if letter.isupper() else word
    return word[0] if alternative and letter not in "sp" else word


def _quotable(letter: str, value: Value) -> str | None:
    """The text of a value for which the `#` flag adds double quotes."""
    if isinstance(value, values.Binary):
        return _binary(letter, value.data)
    if value is values.DEFAULT and letter in "dD":
        return "default" if letter == "d" else "Default"
    if isinstance(value, int) and letter == "c":
        return format_one(Spec("c"), value)
    return ruby_to_s(value) if letter in "sp" else None


def _binary(letter: str, data: bytes) -> str | None:
    text = base64(data)
    if letter == "b":
        starts = range(0, len(text), _BASE64_LINE)
        return "".join(text[start : start + _BASE64_LINE] + "\n" for start in starts)
    if letter == "s":
        try:
            return data.decode()
        except UnicodeDecodeError:
            raise bad_format("the Binary is not valid UTF-8, so '%s' cannot show it") from None
    url_safe = text.replace("+", "-").replace("/", "_")
    return {"B": text, "u": url_safe, "t": "Binary", "T": "BINARY"}.get(letter)
