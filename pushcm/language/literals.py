"""Strings, floats and regular expressions, spelt as Puppet and Ruby spell them."""

from __future__ import annotations

import math
import re

_CONTROL = re.compile(r"[\x00-\x1f]")
_IN_SINGLE_QUOTES = re.compile(r"\\.|'", re.DOTALL)
_IN_DOUBLE_QUOTES = re.compile(r'[\x00-\x1f"$\\]')
_ESCAPES = {"\t": r"\t", "\n": r"\n", "\r": r"\r", '"': r"\"", "$": r"\$", "\\": r"\\"}
_IN_SLASHES = re.compile(r"\\.|/", re.DOTALL)
_NUMBER = (
    r"[ \t]*([-+]?)[ \t]*"
    r"(?:(0[xX][0-9A-Fa-f]+)|([0-9]+)((?:\.[0-9]+)?(?:[eE]-?[0-9]+)?))[ \t]*"
)


def quote(text: str) -> str:
    """A Puppet literal, in single quotes unless it holds a control character."""
    if _CONTROL.search(text):
        return double_quote(text)
    return "'" + _IN_SINGLE_QUOTES.sub(lambda m: "\\'" if m[0] == "'" else m[0], text) + "'"


def double_quote(text: str) -> str:
    escaped = _IN_DOUBLE_QUOTES.sub(lambda m: _ESCAPES.get(m[0], f"\\u{{{ord(m[0]):X}}}"), text)
    return f'"{escaped}"'


def escape_slashes(source: str) -> str:
    return _IN_SLASHES.sub(lambda found: "\\/" if found[0] == "/" else found[0], source)


def slashed(source: str) -> str:
    """A regular expression as a literal."""
    return f"/{escape_slashes(source)}/"


def format_float(number: float) -> str:
    """Ruby's `Float#to_s`: the shortest digits, with an exponent below 1e-4 and from 1e15."""
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"
    text = float.__repr__(number)
    if "e" not in text and abs(number) >= 1e15:
        digits = text.lstrip("-").replace(".", "").rstrip("0")
        return f"{'-' if number < 0 else ''}{digits[0]}.{digits[1:] or '0'}e+15"
    return text if "." in text else text.replace("e", ".0e")


def parse_number(text: str) -> int | float | None:
    """The number that Puppet takes a String for in arithmetic, if any."""
    found = re.fullmatch(_NUMBER, text)
    if not found:
        return None
    sign, hexadecimal, whole, fraction = found.groups()
    if hexadecimal:
        return int(sign + hexadecimal, 16)
    if fraction:
        # Puppet takes `0e5` for text, as it is more often a hash or an address than a zero.
        if fraction[0] != "." and not whole.strip("0"):
            return None
        number = float(sign + whole + fraction)
        return number if math.isfinite(number) else None
    try:
        return int(sign + whole, 8 if whole[0] == "0" else 10)
    except ValueError:
        return None
