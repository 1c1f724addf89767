"""How a run tells its watcher where each host stands."""

from __future__ import annotations

from typing import Literal, TypeAlias

Phase: TypeAlias = Literal[
    "waiting", "connecting", "gathering facts", "compiling", "planning", "applying", "done"
]


class Progress:
    """Ignores all that it is told. A display overrides these."""

    def enter(self, host: str, phase: Phase) -> None:
        """The host has moved on to this phase."""

    def advance(self, host: str, done: int, total: int) -> None:
        """This many of the host's resources are dealt with."""

    def announce(self, message: str) -> None:
        """Something about the whole run that cannot wait for the report."""

    def pause(self) -> None:
        """The user is about to be asked something. The display may return with the next event."""
