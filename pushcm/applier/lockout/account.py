"""The login user's own lines in the account files. Other users' lines are never put back."""

from __future__ import annotations

from pushcm.applier.files.view import Files
from pushcm.applier.resource import Change

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from pushcm.applier.lockout.access import Login

USER_TABLES = ("/etc/passwd", "/etc/shadow")
GROUP_TABLES = ("/etc/group", "/etc/gshadow")


def snapshot(login: Login) -> dict[str, Any]:
    lines = {}
    for path in (*USER_TABLES, *GROUP_TABLES):
        names = {login.name} if path in USER_TABLES else login.groups
        try:
            table = _table(Files(), path)
        except PermissionError:  # who cannot read it cannot have changed it
            continue
        lines[path] = {name: line for name, line in table if name in names}
    return {"name": login.name, "lines": lines}


def restorations(saved: dict[str, Any], files: Files) -> Iterator[Change]:
    for path, old_lines in saved["lines"].items():
        table = _table(files, path)
        present = {name for name, _ in table}
        restored = [
            old_lines.get(name) or (_without(saved["name"], line) if path in GROUP_TABLES else line)
            for name, line in table
        ]
        restored += [line for name, line in old_lines.items() if name not in present]
        if restored != [line for _, line in table]:
            yield _rewrite(files, path, restored)


def _rewrite(files: Files, path: str, lines: list[str]) -> Change:
    text = "".join(f"{line}\n" for line in lines)
    return Change(path, "as applied", "as before", lambda: files.write_text(path, text))


def _table(files: Files, path: str) -> list[tuple[str, str]]:
    lines = (files.read_text(path) or "").split("\n")
    return [(line.partition(":")[0], line) for line in lines if line]


def _without(user: str, group_line: str) -> str:
    """A group that the run added the user to may be one that sshd denies."""
    start, colon, members = group_line.rpartition(":")
    return start + colon + ",".join(each for each in members.split(",") if each != user)
