"""`scanf`: reads values from a string by a format in the manner of C."""

from __future__ import annotations

import re
from collections.abc import Callable

from pushcm.compiler.functions.api import Block, function, function_error
from pushcm.language.regexes import compile_pattern
from pushcm.language.values import Value

_DIRECTIVE = re.compile(
    r"""(?P<space>\s+)
    | %(?P<skip>\*)?(?P<width>\d{0,9})(?:(?P<set>\[\^?\]?(?:\[:\w+:\]|[^\]])*\])|(?P<letter>[^%]))
    | %?(?P<literal>.)""",
    re.VERBOSE | re.DOTALL,
)


def _any_radix(text: str) -> int:
    digits = text.lstrip("+-").lower()
    return int(text, 16 if digits.startswith("0x") else 8 if digits.startswith("0") else 10)


_CONVERSIONS: dict[str, tuple[str, Callable[[str], Value]]] = {
    **dict.fromkeys("du", (r"[-+]?\d+", int)),
    "i": (r"[-+]?(?:0[xX]\h+|0[0-7]*|\d+)", _any_radix),
    "o": (r"[-+]?[0-7]+", lambda text: int(text, 8)),
    **dict.fromkeys("xX", (r"[-+]?(?:0[xX])?\h+", lambda text: int(text, 16))),
    **dict.fromkeys("aAeEfFgG", (r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", float)),
    "s": (r"\S+", str),
    "c": (r"(?m).+", str),
}


@function("String", "String", block_arity=1)
def scanf(text: str, format: str, *, block: Block | None = None) -> Value:
    """The values read up to the first directive that does not fit."""
    values = []
    rest = text
    for directive in _DIRECTIVE.finditer(format):
        if not directive["set"] and directive["letter"] != "c":
            rest = rest.lstrip(" \t\n\v\f\r")
        if directive["space"]:
            continue
        pattern, convert = _conversion(directive)
        width = int(directive["width"] or directive["letter"] == "c") or len(rest)
        found = compile_pattern(pattern).match(rest[:width])
        if not found:
            break
        rest = rest[found.end() :]
        if not directive["literal"] and not directive["skip"]:
            values.append(convert(found[0]))
    return block(values) if block else values


def _conversion(directive: re.Match[str]) -> tuple[str, Callable[[str], Value]]:
    if directive["literal"]:
        return re.escape(directive["literal"]), str
    if directive["set"]:
        return directive["set"] + "+", str
    if directive["letter"] not in _CONVERSIONS:
        raise function_error(f"scanf() has no directive '{directive[0]}'")
    return _CONVERSIONS[directive["letter"]]
