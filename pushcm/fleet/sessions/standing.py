"""What colleagues have left on a host. `pushcm.applier.standing` sends it."""

from __future__ import annotations

from typing import NamedTuple

from pushcm.applier.state import timestamp
from pushcm.diagnostics import Diagnostic

_YEAR_3000 = 32503680000


class PastRun(NamedTuple):
    """An apply, in the host's own words."""

    #: The same on all of its hosts.
    id: str
    user: str
    commit: str | None
    time: float

    @classmethod
    def read(cls, sent: object) -> PastRun | None:
        match sent:
            case {
                "id": str(id),
                "user": str(user),
                "commit": str() | None as commit,
                "time": float(time),
            }:
                if 0 <= time < _YEAR_3000:
                    return cls(id[:200], user[:200], commit and commit[:200], time)
        return None

    def __str__(self) -> str:
        return f"by {self.user} at {timestamp(self.time)}"


class Standing(NamedTuple):
    #: Who holds the host, and why.
    hold: str | None = None
    last_from_commit: PastRun | None = None

    @classmethod
    def read(cls, sent: object) -> Standing:
        match sent:
            case {"hold": str() | None as hold, "last_commit": run}:
                return cls(hold and hold[:1000], PastRun.read(run))
        return cls()


def behind_warning(run: PastRun) -> Diagnostic:
    """It leaves the time out, so that all the hosts of that run share one warning."""
    message = (
        f"{run.user} last applied commit {run.commit:.12}, which this checkout does not contain: "
        "an apply may undo that work"
    )
    return Diagnostic("commit-not-contained", message, hint="pull or merge it first")
