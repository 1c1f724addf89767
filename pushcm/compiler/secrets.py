"""The secrets that one compile has met."""

from __future__ import annotations

from pushcm.language.values import Binary, Deferred, Sensitive, Value, is_number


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
