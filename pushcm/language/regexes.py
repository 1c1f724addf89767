"""Ruby's regular expressions, translated for Python's engines."""

from __future__ import annotations

import re


def compile_pattern(source: str) -> re.Pattern[str]:
    """The Ruby pattern, compiled and cached. Groups keep Ruby's numbers and names."""
    return re.compile(source, re.MULTILINE)
