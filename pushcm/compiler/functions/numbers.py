"""Functions that round a number or drop its sign. Some still take a number in a string."""

from __future__ import annotations

import math
import re

from pushcm.compiler.functions.api import function, function_error

_NUMBER = "Variant[Numeric, String]"
_DECIMAL = re.compile(r"-?[0-9]{1,300}(\.[0-9]+)?")
_FLOAT = re.compile(r"[-+]?(?:\d+(?:_\d+)*(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_HEXADECIMAL = re.compile(r"[-+]?0[xX][0-9a-fA-F]{1,200}")


@function(_NUMBER)
def abs_(number: float | str) -> float:
    if not isinstance(number, str):
        return abs(number)
    if decimal := _DECIMAL.fullmatch(number):
        return abs(float(number) if decimal[1] else int(number))
    raise function_error(f"'{number}' is not a decimal number")


@function(_NUMBER)
def ceiling(number: float | str) -> int:
    return math.ceil(_finite(number))


@function(_NUMBER)
def floor(number: float | str) -> int:
    return math.floor(_finite(number))


@function("Numeric")
def round_(number: float) -> int:
    """Halves go away from zero."""
    if isinstance(number, int):
        return int(number)
    return math.trunc(_finite(number) + math.copysign(0.5, number))


def _finite(number: float | str) -> float:
    if isinstance(number, str):
        text = number.strip()
        if not _FLOAT.fullmatch(text) and not _HEXADECIMAL.fullmatch(text):
            raise function_error(f"'{number}' is not a number")
        number = float.fromhex(text) if "x" in text.lower() else float(text)
    if not math.isfinite(number):
        raise function_error(f"{number} cannot be rounded")
    return number
