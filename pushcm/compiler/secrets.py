"""The secrets that one compile has met."""

from __future__ import annotations

from pushcm.compiler.world import World
from pushcm.diagnostics import Diagnostic
from pushcm.language.values import Binary, Deferred, Sensitive, Value, is_number
from pushcm.secrecy import Redactor


class Secrets:
    def __init__(self) -> None:
        self.texts: set[str] = set()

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

    def hidden_in(self, diagnostic: Diagnostic, world: World) -> Diagnostic:
        """A source line that spells out a secret, or one line of one, is not quoted at all."""
        if not self.texts:
            return diagnostic
        line, location = diagnostic.excerpt, diagnostic.location
        if line is None and location and location.line and world.is_file(location.file):
            lines = world.read_bytes(location.file).decode(errors="replace").split("\n")
            line = "".join(lines[location.line - 1 : location.line])
        pieces = (piece.strip() for text in self.texts for piece in text.splitlines())
        if line and any(piece and piece in line for piece in pieces):
            diagnostic = diagnostic._replace(excerpt="")
        return Redactor(self.texts).diagnostic(diagnostic)
