"""The check of a heredoc that names its syntax, as in `@(END:json)`."""

from __future__ import annotations

import base64
import json
from collections.abc import Callable

from pushcm.diagnostics import Location, PushcmError, error


def check_syntax(text: str, syntax: str, location: Location) -> None:
    """In `a+json` the last part decides. A syntax that has no checker passes."""
    checker = _CHECKERS.get(syntax.lower().rpartition("+")[2])
    try:
        if checker:
            checker(text)
    except (ValueError, PushcmError) as problem:
        why = problem.diagnostic.message if isinstance(problem, PushcmError) else problem
        raise error(
            "invalid-heredoc", f"this text is not valid {syntax}: {why}", location
        ) from None


def _json(text: str) -> None:
    def refuse(word: str) -> None:
        raise ValueError(f"{word} is not a JSON value")

    json.loads(text, parse_constant=refuse)


def _base64(text: str) -> None:
    base64.b64decode("".join(text.split()), validate=True)


def _manifest(text: str) -> None:
    from pushcm.language.parser import parse_manifest

    parse_manifest(text, "heredoc")


def _template(text: str) -> None:
    from pushcm.language.parser import parse_template

    parse_template(text, "heredoc")


_CHECKERS: dict[str, Callable[[str], None]] = {
    "json": _json,
    "base64": _base64,
    "pp": _manifest,
    "epp": _template,
}
