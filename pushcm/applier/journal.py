"""What a host remembers, written before each change so that a killed run loses nothing.

The journal is lines of JSON. After `{"version": 1}`, each has an `event`:

    run      id, user, commit, time    an apply began; the lines up to the next are its own
    owe      keys, cause, time         these resources are to be refreshed
    settle   keys                      the refresh was attempted, or its cause came to nothing
    checked  keys, time                these resources, which have a schedule, were looked at
    backup   resource, path, before    a path is about to change: see `Backups.keep`
    changed  resource, refreshes, files    a resource changed, and left each path with this stamp
    keepsake payload, with_diffs       what a rollback needs of the catalog: see `undo.keepsake`
"""

from __future__ import annotations

import json
import os
import time
from itertools import groupby

from pushcm.applier.resource import Failure
from pushcm.applier.state import Refusal, check_owner

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence
    from typing import Any

    from pushcm.applier.backups import Backups

    Record = dict[str, Any]

VERSION = 1
#: How many runs that changed a file keep their records and backups.
RUNS_KEPT = 5
#: How many other runs may pile up before the journal is rewritten.
IDLE_RUNS_KEPT = 50
#: A resource that no catalog has settled or checked for this long is gone for good.
MEMORY_SECONDS = 400 * 86400
_BACKUP = b'{"event":"backup"'
_FOR_UNDOING = (_BACKUP, b'{"event":"changed"', b'{"event":"keepsake"')


class Journal:
    """Reads at once. It writes nothing before `begin`, which needs the lock."""

    def __init__(self, folder: str, *, skim: bool = False) -> None:
        """`skim` leaves unparsed what only an undo needs of earlier runs, which may be a lot."""
        self._skim = skim
        self.folder = folder
        #: For each resource that is owed a refresh, the `owe` record.
        self.owed: dict[str, Record] = {}
        self.checked: dict[str, float] = {}
        #: Oldest first. Each is a `run` record and then its `backup` and `changed` records.
        self.runs: list[list[Record]] = []
        #: What could not be recorded, for a warning.
        self.trouble: str | None = None
        self._path = f"{folder}/journal"
        self._descriptor: int | None = None
        self._torn = False
        self._backups: Backups | None = None
        self._resource = ""
        self._touched: list[str] = []
        check_owner(folder)
        try:
            for record in self._read():
                self._note(record)
        except (KeyError, TypeError):
            problem = f"{self._path} is damaged: move it away, and what it owes is forgotten"
            raise Refusal("host-state", problem) from None

    @property
    def last_from_commit(self) -> Record | None:
        """The last run that was not ad hoc, nor from a folder outside git."""
        return next((run[0] for run in reversed(self.runs) if run[0].get("commit")), None)

    def begin(self, run: Record) -> None:
        self._record(dict(run, event="run", time=time.time()))

    def owe(self, keys: Sequence[str], cause: str) -> list[str]:
        """Call it before the change. Returns the keys that were not owed already."""
        new = [key for key in keys if key not in self.owed]
        if new:
            record = {"event": "owe", "keys": new, "cause": cause, "time": time.time()}
            try:
                os.fsync(self._append(record))
            except OSError as problem:
                reason = f"{problem.strerror}: {self._path}"
                raise Failure(f"not changed, as its refreshes could be lost: {reason}") from None
            self._note(record)
        return new

    def settle(self, keys: Iterable[str]) -> None:
        owed = [key for key in keys if key in self.owed]
        if owed:
            self._record({"event": "settle", "keys": owed})

    def mark_checked(self, key: str) -> None:
        self._record({"event": "checked", "keys": [key], "time": time.time()})

    def start_changing(self, resource: str) -> None:
        self._resource, self._touched = resource, []

    def back_up(self, path: str) -> None:
        """Keeps what is at a path that is about to be replaced, removed or created."""
        if self._backups is None:
            from pushcm.applier.backups import Backups

            self._backups = Backups(self.folder, self.runs[-1][0]["id"])
        if path not in self._touched[-1:]:
            self._touched.append(path)
        before = self._backups.keep(path)
        if before:
            self._record(
                {"event": "backup", "resource": self._resource, "path": path, "before": before}
            )

    def finish_changing(self, refreshes: Sequence[str]) -> None:
        files = self._backups.stamps(self._touched) if self._backups else {}
        self._record(
            {"event": "changed", "resource": self._resource, "refreshes": refreshes, "files": files}
        )

    def leave_keepsake(self, keepsake: Record) -> None:
        self._record({"event": "keepsake", **keepsake})

    def close(self) -> None:
        if self._descriptor is None:
            return
        os.close(self._descriptor)
        self._descriptor = None
        changing = [run for run in self.runs if _changed_files(run)]
        if len(changing) > RUNS_KEPT or len(self.runs) - len(changing) > IDLE_RUNS_KEPT:
            kept = [run[0] for run in changing[-RUNS_KEPT:]]
            if self.last_from_commit not in (None, *kept):  # its backups go all the same
                self.runs = [
                    run[:1] if run[0] is self.last_from_commit else run for run in self.runs
                ]
            kept += filter(None, [self.last_from_commit, self.runs[-1][0]])
            self.runs = [run for run in self.runs if run[0] in kept]
            try:
                self._compact()
            except OSError as problem:
                self.trouble = f"{problem.strerror}: {self._path}"

    def _read(self) -> list[Record]:
        try:
            with open(self._path, "rb") as file:
                content = file.read()
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as problem:
            raise Refusal("host-state", f"cannot read {self._path}: {problem.strerror}") from None
        self._torn = content[-1:] not in (b"", b"\n")
        lines = content.splitlines()
        records = [
            record for record in (_skimmed(lines) if self._skim else map(_parse, lines)) if record
        ]
        version = records[0].get("version", VERSION) if records else VERSION
        if version != VERSION:
            raise Refusal("host-state", f"{self._path} has version {version}: upgrade pushcm")
        return records

    def _note(self, record: Record) -> None:
        event = record.get("event")
        if event == "run":
            self.runs.append([record])
        elif event == "owe":
            self.owed.update(dict.fromkeys(record["keys"], record))
        elif event == "settle":
            for key in record["keys"]:
                self.owed.pop(key, None)
        elif event == "checked":
            self.checked.update(dict.fromkeys(record["keys"], record["time"]))
        elif event and self.runs:
            self.runs[-1].append(record)

    def _record(self, record: Record) -> None:
        """A record that the run can do without: on a full disk it may be the cure."""
        self._note(record)
        try:
            self._append(record)
        except OSError as problem:
            self.trouble = f"{problem.strerror}: {self._path}"

    def _append(self, record: Record) -> int:
        if self._descriptor is None:
            self._descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        data = _line(record)
        if os.fstat(self._descriptor).st_size == 0:
            data = _line({"version": VERSION}) + data
        elif self._torn:
            data = b"\n" + data
        self._torn = True
        while data:
            data = data[os.write(self._descriptor, data) :]
        self._torn = False
        return self._descriptor

    def _compact(self) -> None:
        from pushcm.applier.backups import discard_backups

        oldest = time.time() - MEMORY_SECONDS
        memory: list[Record] = [dict(record, keys=[key]) for key, record in self.owed.items()]
        memory += [
            {"event": "checked", "keys": [key], "time": when} for key, when in self.checked.items()
        ]
        records: list[Record] = [{"version": VERSION}]
        records += [each for each in memory if each["time"] > oldest]
        records += [record for run in self.runs for record in run]
        discard_backups(
            self.folder, keep=[run[0]["id"] for run in self.runs if _changed_files(run)]
        )
        draft = f"{self._path}.new"
        try:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
                file.writelines(map(_line, records))
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, self._path)
        finally:
            if os.path.exists(draft):
                os.unlink(draft)


def _changed_files(run: list[Record]) -> bool:
    return any(record["event"] == "backup" for record in run)


def _skimmed(lines: list[bytes]) -> Iterator[Record | None]:
    """Each stretch of lines for an undo becomes one record, which is only ever written back."""
    for unread, stretch in groupby(lines, lambda line: line.startswith(_FOR_UNDOING)):
        if unread:
            text = b"\n".join(stretch) + b"\n"
            yield {"event": "backup" if _BACKUP in text else "changed", "unread": text}
        else:
            yield from map(_parse, stretch)


def _line(record: Record) -> bytes:
    if "unread" in record:
        return bytes(record["unread"])
    return json.dumps(record, separators=(",", ":")).encode("ascii") + b"\n"


def _parse(line: bytes) -> Record | None:
    """None for the part of a line that a kill or a full disk left."""
    try:
        record = json.loads(line.decode("ascii"))
    except ValueError:
        return None
    return record if isinstance(record, dict) else None
