"""The secrets that one compile has met, and what functions and templates make of them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TypeVar

from pushcm.diagnostics import Diagnostic
from pushcm.language.values import Binary, Deferred, Sensitive, Value, is_number
from pushcm.secrecy import SHORTEST_FRAGMENT, Redactor

#: Their results come from the site's data, whatever default or scope they are given.
_LOOKUPS = frozenset({"lookup", "hiera", "hiera_array", "hiera_hash", "getvar"})
#: Results that tell nothing of a secret, and that would hide half a catalog if taken for one.
_PLAIN_RESULTS = frozenset(
    {"true", "false", "present", "absent", "root", "string", "Sensitive [value redacted]"}
)
_SENSITIVE_LITERAL = re.compile(r"""Sensitive(\.new)?\(\s*['"]""")

_Value = TypeVar("_Value")


class Secrets:
    def __init__(self) -> None:
        self.texts: set[str] = set()
        #: What the calls in progress have read besides their arguments, as a template does.
        self.read: list[Value] = []
        self._redactor, self._redactor_size = Redactor(()), 0

    @property
    def redactor(self) -> Redactor:
        if self._redactor_size != len(self.texts):
            self._redactor, self._redactor_size = Redactor(self.texts), len(self.texts)
        return self._redactor

    def note(self, value: Value) -> None:
        """Remembers each string and number in the value. A hash's keys are taken to be public."""
        if isinstance(value, Sensitive):
            self.note(value.value)
        elif isinstance(value, (list, dict)):
            for item in value.values() if isinstance(value, dict) else value:
                self.note(item)
        elif isinstance(value, Binary):
            self.note(value.data.decode(errors="surrogateescape"))
        elif value != "" and (isinstance(value, str) or is_number(value)):
            self.texts.add(str(value))

    def note_sensitive(self, value: Value) -> None:
        """Remembers only what is inside a Sensitive, at any depth."""
        if isinstance(value, Sensitive):
            self.note(value)
        elif isinstance(value, (list, dict)):
            for item in value.values() if isinstance(value, dict) else value:
                if type(item) is not str:
                    self.note_sensitive(item)
        elif isinstance(value, Deferred):
            self.note_sensitive(value.arguments)

    def watch(self, value: _Value) -> _Value:
        """Records that the function being called has read the value."""
        if self.texts:
            self.read.append(value)
        return value

    def follow(self, function: str, inputs: Sequence[Value], result: Value) -> None:
        """Text that a function makes from a secret is one too, as when it encodes or splits it."""
        made = {text for text in _strings([result]) if len(text) >= SHORTEST_FRAGMENT}
        if not made or function in _LOOKUPS:
            return
        given = _strings(inputs)
        made -= given | _PLAIN_RESULTS
        if made and self.redactor.finds_secret(whole := "\0".join(sorted(given))):
            public = self.redactor.text(whole)
            self.texts.update(text for text in made if text not in public)


def without_sensitive_literal(failure: Diagnostic) -> Diagnostic:
    """A compile may fail before it reaches a secret on the line that is quoted."""
    spelt_out = _SENSITIVE_LITERAL.search(failure.source_line())
    return failure._replace(excerpt="") if spelt_out else failure


def _strings(values: Sequence[Value]) -> set[str]:
    found, pending = set(), list(values)
    for value in pending:  # It grows on the way.
        if isinstance(value, str):
            found.add(value)
        elif isinstance(value, (list, dict)):
            pending += [*value, *value.values()] if isinstance(value, dict) else value
        elif type(value) is Sensitive:
            pending.append(value.value)
        elif type(value) is Binary:
            found.add(value.data.decode(errors="surrogateescape"))
    return found
