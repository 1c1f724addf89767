"""What it takes to put one path back as a run found it."""

from __future__ import annotations

import os

from pushcm.applier.backups import describe
from pushcm.applier.files.content import Content
from pushcm.applier.files.diff import unified_diff
from pushcm.applier.files.view import READ, chunks_of
from pushcm.applier.resource import Change, Failure

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from pushcm.applier.host import Host

    #: As `backups.describe` gives it.
    State = dict[str, Any]


class Restoration:
    def __init__(self, host: Host, path: str, before: State, copies: str) -> None:
        self._host, self._files, self._path = host, host.files, path
        self._before, self._now = before, describe(path)
        self._copy = f"{copies}/{before['copy']}" if "copy" in before else None

    def changes(self, *, show_diff: bool = False) -> list[Change]:
        """Empty if the path is as it was. The first change's fix covers them all."""
        before, now = self._before, self._now
        attributes = list(self._attribute_changes())
        if before["kind"] != now["kind"]:
            change = Change("ensure", now["kind"], before["kind"])
        elif before.get("target") != now.get("target"):
            change = Change("target", now["target"], before["target"])
        elif before["kind"] == "file" and not self._has_old_content():
            change = Change("content", "as applied", "as before")
        else:
            if attributes:
                attributes[0].fix = attributes[0].assume = self._set_attributes
            return attributes
        change.fix = change.assume = self._replace
        # Never for a file that the run removed: it may hold a secret, and the run showed no diff.
        if show_diff and now["kind"] == "file" and (self._copy or before["kind"] == "absent"):
            change.diff = unified_diff(self._path, self._present_content(), self._old_content())
        return [change, *attributes]

    def refuse_if_edited(self, after: State | None) -> None:
        """`after` is how the run left the path."""
        if after is None:
            reason = "the run was killed before it noted how it left this"
        elif self._is_still(after):
            return
        else:
            reason = "it was edited after that run"
        copy = f"; the earlier content is in {self._copy}" if self._copy else ""
        raise Failure(f"left as it is, since {reason}{copy}")

    def _is_still(self, after: State) -> bool:
        compared = set(after) - {"sha256", "mtime"} if "sha256" in after else set(after)
        if any(self._now.get(name) != after[name] for name in compared):
            return False
        return "sha256" not in after or self._present_content().digest() == after["sha256"]

    def _has_old_content(self) -> bool:
        old = self._old_content()
        if old:
            return self._present_content().equals(old)
        return all(self._before[name] == self._now[name] for name in ("size", "mtime"))

    def _present_content(self) -> Content:
        return self._files.guarded_content(self._path)

    def _old_content(self) -> Content | None:
        copy = self._copy
        if copy is None:
            return None
        # A power cut may have taken the copy's end.
        if not os.path.exists(copy) or os.path.getsize(copy) != self._before["size"]:
            raise Failure(f"its backup, {copy}, is missing or damaged")
        return Content(self._before["size"], lambda: chunks_of(os.open(copy, READ), copy))

    def _attribute_changes(self) -> Iterator[Change]:
        before, now, accounts = self._before, self._now, self._host.accounts
        if before["kind"] != now["kind"] or before["kind"] == "absent":
            return
        if before["uid"] != now["uid"]:
            yield Change("owner", accounts.user_name(now["uid"]), accounts.user_name(before["uid"]))
        if before["gid"] != now["gid"]:
            yield Change(
                "group", accounts.group_name(now["gid"]), accounts.group_name(before["gid"])
            )
        if before["mode"] != now["mode"]:
            yield Change("mode", f"{now['mode']:04o}", f"{before['mode']:04o}")

    def _set_attributes(self) -> None:
        self._files.set_attributes(self._path, **self._old("uid", "gid", "mode"))

    def _replace(self) -> None:
        files, path, kind = self._files, self._path, self._before["kind"]
        content = self._old_content()
        if kind == "file" and content is None:
            raise Failure(f"there is no backup of it: {self._before['lost']}")
        if kind == "other":
            raise Failure("it was a pipe, a socket or a device, which cannot be restored")
        if self._now["kind"] == "directory" and files.listdir(path):
            raise Failure("left as it is, since it now holds files that the run did not make")
        if self._now["kind"] == "directory" or (
            self._now["kind"] != "absent" and kind in ("absent", "directory")
        ):
            files.remove(path)
        if content:
            files.write(path, content, **self._old("uid", "gid", "mode"))
        elif kind == "directory":
            files.make_directory(path, **self._old("uid", "gid", "mode"))
        elif kind == "link":
            files.make_link(path, self._before["target"], **self._old("uid", "gid"))

    def _old(self, *names: str) -> State:
        return {name: self._before[name] for name in names}
