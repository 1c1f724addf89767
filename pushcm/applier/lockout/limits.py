"""Most edits of PAM's limits are for a service's own user, and cannot keep the login out."""

from __future__ import annotations

import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from pushcm.applier.lockout.access import Login
    from pushcm.applier.resource import Change

_FILE = r"/etc/security/limits(\.d/[^/]+)?\.conf"
#: A line of a diff that adds or removes a blank, a comment or one user's limit. Groups, ranges and
#: wildcards do not match, nor a line so long that PAM would read it as two.
_EDIT = r"[-+](?!.{500})[ \t]*(?:#.*|([a-zA-Z_][\w.-]*)[ \t].*)?"


def only_limit_others(path: object, changes: Sequence[Change], login: Login) -> bool:
    is_limits = isinstance(path, str) and re.fullmatch(_FILE, path)
    return bool(is_limits) and all(_spares(change, {login.name, "root"}) for change in changes)


def _spares(change: Change, users: set[str]) -> bool:
    """False wherever the diff may not tell all: it is hidden or cut, or a link is replaced."""
    lines = (change.diff or "").split("\n")[:-1]
    if not lines or not lines[0].startswith("--- ") or change.before in ("link", "directory"):
        return False
    edits = (re.fullmatch(_EDIT, line) for line in lines[2:] if not line.startswith((" ", "@@")))
    return all(edit and edit.group(1) not in users for edit in edits)
