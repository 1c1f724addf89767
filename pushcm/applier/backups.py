"""Private copies of what a run replaces, in `backups/RUN/NUMBER` of the state folder."""

from __future__ import annotations

import os
import stat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Any

FILE_LIMIT = 16 << 20
RUN_LIMIT = 128 << 20
#: How many paths of one run are recorded. A larger purge cannot be undone in full.
PATH_LIMIT = 20000
#: A copy must leave this much room, or it could be why the change itself fails.
FREE_SPACE_KEPT = 64 << 20

_KINDS = {stat.S_IFREG: "file", stat.S_IFDIR: "directory", stat.S_IFLNK: "link"}


class Backups:
    def __init__(self, state_folder: str, run: str) -> None:
        self._state_folder = state_folder
        self._folder = f"{state_folder}/backups/{run}"
        self._paths: set[str] = set()
        self._room = RUN_LIMIT

    def keep(self, path: str) -> dict[str, Any] | None:
        """Describes and copies a path, the first time in a run that it is about to change.

        A file has `copy`, a name in the run's folder, or else `lost`, which says why not.
        """
        if path in self._paths or len(self._paths) >= PATH_LIMIT:
            return None
        self._paths.add(path)
        before = describe(path)
        if before["kind"] == "file":
            try:
                before.update(self._copy(path, before["size"]))
            except OSError as problem:
                before["lost"] = problem.strerror
        return before

    def stamps(self, paths: Iterable[str]) -> dict[str, dict[str, Any]]:
        """How a change left the paths, by which a later edit can be told."""
        return {path: _stamp(path) for path in paths if path in self._paths}

    def _copy(self, path: str, size: int) -> dict[str, str]:
        if size > min(FILE_LIMIT, self._room):
            return {"lost": "too large to keep"}
        disk = os.statvfs(self._state_folder)
        if disk.f_bavail * disk.f_frsize < size + FREE_SPACE_KEPT:
            return {"lost": "too little free space"}
        content = _read(path, size)
        os.makedirs(self._folder, 0o700, exist_ok=True)
        name = str(len(self._paths))
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
        with open(os.open(f"{self._folder}/{name}", flags, 0o600), "wb") as copy:
            copy.write(content)
        self._room -= size
        return {"copy": name}


def describe(path: str) -> dict[str, Any]:
    """`kind` (absent, file, directory, link or other), and what else is needed to put it back."""
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return {"kind": "absent"}
    kind = _KINDS.get(stat.S_IFMT(status.st_mode), "other")
    found = {
        "kind": kind,
        "mode": stat.S_IMODE(status.st_mode),
        "uid": status.st_uid,
        "gid": status.st_gid,
    }
    if kind == "file":
        found.update(size=status.st_size, mtime=status.st_mtime_ns)
    elif kind == "link":
        found["target"] = os.readlink(path)
    return found


def _stamp(path: str) -> dict[str, Any]:
    """A file too large to read again, or closed to us, is known by its size and time alone."""
    found = describe(path)
    if found["kind"] != "file" or found["size"] > FILE_LIMIT:
        return found
    import hashlib

    try:
        return dict(found, sha256=hashlib.sha256(_read(path, found["size"])).hexdigest())
    except OSError:
        return found


def _read(path: str, size: int) -> bytes:
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        return file.read(size) or b""


def discard_backups(state_folder: str, keep: Sequence[str]) -> None:
    root = f"{state_folder}/backups"
    for run in os.listdir(root) if os.path.isdir(root) else ():
        if run not in keep:
            for name in os.listdir(f"{root}/{run}"):
                os.unlink(f"{root}/{run}/{name}")
            os.rmdir(f"{root}/{run}")
