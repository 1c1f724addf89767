"""What is at a path."""

from __future__ import annotations

import os
import stat

#: By Puppet's names.
_KINDS = {
    stat.S_IFREG: "file",
    stat.S_IFDIR: "directory",
    stat.S_IFLNK: "link",
    stat.S_IFIFO: "fifo",
    stat.S_IFSOCK: "socket",
    stat.S_IFBLK: "blockSpecial",
    stat.S_IFCHR: "characterSpecial",
}


class Entry:
    """What `stat` tells. `kind` is `file`, `directory`, `link`, `fifo` and so on."""

    __slots__ = ("atime", "ctime", "gid", "kind", "mode", "mtime", "size", "uid")

    def __init__(
        self, kind: str, mode: int, uid: int, gid: int, size: int, times: tuple[float, float, float]
    ) -> None:
        self.kind = kind
        self.mode = mode
        self.uid = uid
        self.gid = gid
        self.size = size
        self.atime, self.mtime, self.ctime = times

    @classmethod
    def of(cls, found: os.stat_result) -> Entry:
        kind = _KINDS.get(stat.S_IFMT(found.st_mode), "unknown")
        times = found.st_atime, found.st_mtime, found.st_ctime
        return cls(kind, found.st_mode & 0o7777, found.st_uid, found.st_gid, found.st_size, times)


def failure(number: int, path: str, reason: str | None = None) -> OSError:
    """The error that a system call would raise for `path`."""
    return OSError(number, reason or os.strerror(number), path)


def mode_after_chown(entry: Entry) -> int:
    """The kernel takes the set-id bits from a program whose owner or group is changed."""
    if entry.kind != "file":
        return entry.mode
    return entry.mode & ~(0o6000 if entry.mode & 0o010 else 0o4000)
