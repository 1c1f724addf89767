"""Every read of the outside world by a compile: files, folders, the clock and commands.

A process sees each file and folder as it first found it, so all its hosts get the same site.
"""

from __future__ import annotations

import glob
import os
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

from pushcm.diagnostics import Location, error

COMMAND_SECONDS = 300

StrPath: TypeAlias = str | os.PathLike[str]
_Parsed = TypeVar("_Parsed")


class World:
    def __init__(self) -> None:
        self._answers: dict[tuple[Callable[[str], Any], str], Any] = {}

    def load(self, path: StrPath, read: Callable[[str], _Parsed]) -> _Parsed:
        """What `read(path)` gives, worked out once. `read` may look at that one path only."""
        key = (read, os.fspath(path))
        if key not in self._answers:
            self._answers[key] = read(key[1])
        answer: _Parsed = self._answers[key]
        return answer

    def read_bytes(self, path: StrPath) -> bytes:
        return self.load(path, _read_bytes)

    def read_text(self, path: StrPath) -> str:
        """The file as UTF-8, with its line ends and any byte order mark as they are."""
        return self.load(path, _read_text)

    def is_file(self, path: StrPath) -> bool:
        return self.load(path, os.path.isfile)

    def is_folder(self, path: StrPath) -> bool:
        return self.load(path, os.path.isdir)

    def glob(self, pattern: str) -> Sequence[str]:
        """The sorted paths that match an absolute pattern, in which `**` is any depth."""
        return self.load(pattern, _glob)

    def files_below(self, folder: StrPath, suffix: str) -> Sequence[str]:
        return self.glob(f"{glob.escape(os.fspath(folder))}/**/*{suffix}")

    def now(self) -> int:
        """Nanoseconds since the epoch."""
        return time.time_ns()

    def run(self, command: Sequence[str], folder: StrPath) -> tuple[int, bytes]:
        """A command's exit status, and its output and errors together."""
        import subprocess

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
