"""What became of one resource, and its form on the wire."""

from __future__ import annotations

import time

from pushcm.applier.resource import Failure, Invalid, Uncertain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from pushcm.applier.resource import Change

#: Longer text is cut, so that a result always fits in a frame.
TEXT_LIMIT = 1 << 19
#: An unchanged resource that takes less is left out of a run's timings.
SLOW_SECONDS = 0.001


class Remarks:
    """What a type is told about the resource in hand, and what it says beside its changes."""

    def __init__(self, upstream: str | None = None, sweeping_upstream: str | None = None) -> None:
        #: In a plan, a resource that this one depends on and whose change was not made.
        self.upstream = upstream
        #: The same, for a sweeping change.
        self.sweeping_upstream = sweeping_upstream
        self.doubt: str | None = None
        self.messages: list[str] = []
        self.warnings: list[tuple[str, str]] = []


class Outcome:
    def __init__(self, index: int, remarks: Remarks, child: str | None = None) -> None:
        self.index = index
        self.child = child
        self.remarks = remarks
        #: Those that were made, or would be.
        self.changes: list[Change] = []
        self.failed = False
        self.skipped = False
        self._began = time.monotonic()
        self._ended: float | None = None

    @property
    def status(self) -> str:
        if self.skipped:
            return "skipped"
        if self.remarks.doubt:
            return "uncertain"
        return "failed" if self.failed else "changed" if self.changes else "unchanged"

    def stop_clock(self) -> None:
        """For an outcome that is not reported at once."""
        self._ended = time.monotonic()

    def skip(self, reason: str) -> None:
        self.skipped = True
        self.remarks.messages.append(reason)

    def fail(self, problem: Exception) -> None:
        self.failed = True
        message = _explain(problem)
        if message not in self.remarks.messages:
            self.remarks.messages.append(message)

    def to_wire(self, timed: bool = False) -> int | dict[str, Any]:
        """Just the step's index, if it is unchanged and has nothing to say."""
        status, remarks = self.status, self.remarks
        seconds = (self._ended or time.monotonic()) - self._began
        slow = timed and seconds >= SLOW_SECONDS and self.child is None
        if status == "unchanged" and not (remarks.messages or remarks.warnings or slow):
            return self.index
        messages = remarks.messages
        if status == "uncertain":
            messages = [f"depends on what {remarks.doubt} does", *messages]
        return {
            "step": self.index,
            "child": self.child,
            "status": status,
            "changes": [
                [change.property, _cut(change.before), _cut(change.after)]
                for change in self.changes
            ],
            "diff": _cut("".join(change.diff for change in self.changes if change.diff)),
            "message": _cut("\n".join(messages)),
            "warnings": remarks.warnings,
            "seconds": round(seconds, 4),
        }


def _cut(value: Any) -> Any:
    if isinstance(value, str) and len(value) > TEXT_LIMIT:
        return f"{value[:TEXT_LIMIT]}\n... and {len(value) - TEXT_LIMIT} more characters\n"
    return value


def _explain(problem: Exception) -> str:
    if isinstance(problem, (Failure, Invalid, Uncertain)):
        return str(problem)
    if isinstance(problem, OSError) and problem.strerror:
        return f"{problem.strerror}: {problem.filename}" if problem.filename else problem.strerror
    # A fault in the type itself. Its author needs the line, and the run goes on.
    trace = problem.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    place = f" at {trace.tb_frame.f_code.co_filename}:{trace.tb_lineno}" if trace else ""
    return f"the type raised {type(problem).__name__}{place}: {problem}"
