"""Ruby's regular expressions, translated for Python's engines.

The standard `re` serves wherever it is exact. The `regex` package, which is slow to import, is
loaded only for a pattern that needs it.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Final, cast

from pushcm.diagnostics import Location, PushcmError, error
from pushcm.language.regexes.scanner import InvalidPattern, UnsupportedPattern
from pushcm.language.regexes.translator import translate

_ESCAPED: Final = {ord(special): "\\" + special for special in "[]{}()|-*.\\?+^$# "} | {
    ord(control): "\\" + letter for control, letter in zip("\t\n\r\f\v", "tnrfv", strict=True)
}


@lru_cache(maxsize=4096)
def compile_pattern(source: str) -> re.Pattern[str]:
    """The Ruby pattern, compiled. Groups keep Ruby's numbers and names."""
    try:
        return _compile(*translate(source))
    except InvalidPattern as cause:
        raise _invalid(source, cause, None) from None


def check_pattern(source: str, location: Location) -> None:
    """Raises if Ruby would refuse the pattern. This costs much less than compiling it."""
    try:
        translate(source)
    except UnsupportedPattern:
        pass  # It does no harm until it is used.
    except InvalidPattern as cause:
        raise _invalid(source, cause, location) from None


def _invalid(source: str, cause: InvalidPattern, location: Location | None) -> PushcmError:
    return error("invalid-regex", f"invalid regular expression /{source}/: {cause}", location)


def _compile(pattern: str, needs_extensions: bool) -> re.Pattern[str]:
    if not needs_extensions:
        try:
            return re.compile(pattern, re.MULTILINE)
        except re.error:
            pass  # A look-behind with uneven branches, or a reference to a later group.
    import regex

    try:
        return cast("re.Pattern[str]", regex.compile(pattern, regex.MULTILINE | regex.V1))
    except regex.error as cause:
        raise InvalidPattern(str(cause)) from None


def escape(text: str) -> str:
    """Ruby's `Regexp.escape`."""
    return text.translate(_ESCAPED)
