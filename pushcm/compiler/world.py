"""Every read of the outside world by a compile: files, folders, the clock and commands.

A process sees each file and folder as it first found it, so all its hosts get the same site.
It also records what it found, so that a later run can tell whether a catalog still holds.
"""

from __future__ import annotations

import glob
import hashlib
import os
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

from pushcm.diagnostics import Location, error

COMMAND_SECONDS = 300

StrPath: TypeAlias = str | os.PathLike[str]
#: What was found, by the kind of look (a key of `_LOOKS`) and the path.
Reads: TypeAlias = dict[tuple[str, str], object]
_Parsed = TypeVar("_Parsed")


class World:
    def __init__(self) -> None:
        self._answers: dict[tuple[Callable[[str], Any], str], Any] = {}
        self._found: Reads = {}
        #: Of all this process's compiles so far, as they share whatever was read.
        self.reads: Reads = {}
        #: False once code has run whose result `reads` does not decide: the clock, a command, Ruby.
        self.repeatable = True

    def confirms(self, reads: Reads) -> bool:
        """Whether an earlier run's reads would find the same today."""
        return all(self._look(*read) == found for read, found in reads.items())

    def _look(self, kind: str, path: str) -> Any:
        if (kind, path) not in self._found:
            self._found[kind, path] = _LOOKS[kind](path)
        return self._found[kind, path]

    def _record(self, kind: str, path: StrPath) -> Any:
        read = kind, os.fspath(path)
        if read not in self.reads:
            self.reads[read] = self._look(*read)
        return self.reads[read]

    def load(self, path: StrPath, read: Callable[[str], _Parsed]) -> _Parsed:
        """What `read(path)` gives, worked out once. `read` may look at that one path only."""
        key = (read, os.fspath(path))
        if key not in self._answers:
            before = self._record("content", path)
            self._answers[key] = read(key[1])
            if _digest(key[1]) != before:  # It was edited meanwhile.
                self.repeatable = False
        answer: _Parsed = self._answers[key]
        return answer

    def read_bytes(self, path: StrPath) -> bytes:
        return self.load(path, _read_bytes)

    def read_text(self, path: StrPath) -> str:
        """The file as UTF-8, with its line ends and any byte order mark as they are."""
        return self.load(path, _read_text)

    def is_file(self, path: StrPath) -> bool:
        return bool(self._record("file", path))

    def is_folder(self, path: StrPath) -> bool:
        return bool(self._record("folder", path))

    def glob(self, pattern: str) -> Sequence[str]:
        """The sorted paths that match an absolute pattern, in which `**` is any depth."""
        paths: Sequence[str] = self._record("glob", pattern)
        return paths

    def files_below(self, folder: StrPath, suffix: str) -> Sequence[str]:
        return self.glob(f"{glob.escape(os.fspath(folder))}/**/*{suffix}")

    def now(self) -> int:
        """Nanoseconds since the epoch."""
        self.repeatable = False
        return time.time_ns()

    def run(self, command: Sequence[str], folder: StrPath) -> tuple[int, bytes]:
        """A command's exit status, and its output and errors together."""
        import subprocess

        self.repeatable = False
        try:
            done = subprocess.run(
                command,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=COMMAND_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as problem:
            raise error("command-failed", f"could not run {command[0]}: {problem}") from None
        return done.returncode, done.stdout


def _read_bytes(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as problem:
        raise error("unreadable-file", f"cannot read {path}: {problem.strerror}") from None


def _read_text(path: str) -> str:
    content = _read_bytes(path)
    try:
        return content.decode()
    except UnicodeDecodeError as problem:
        place = Location(path, content.count(b"\n", 0, problem.start) + 1)
        raise error("invalid-encoding", "this file is not valid UTF-8", place) from None


def _glob(pattern: str) -> Sequence[str]:
    return tuple(sorted(glob.glob(pattern, recursive=True)))


def _digest(path: str) -> bytes | None:
    try:
        if os.path.isfile(path):
            with open(path, "rb", buffering=0) as file:
                return hashlib.file_digest(file, "sha256").digest()
    except OSError:
        pass
    return None


_LOOKS: dict[str, Callable[[str], object]] = {
    "content": _digest,
    "file": os.path.isfile,
    "folder": os.path.isdir,
    "glob": _glob,
}
