"""The host's users and groups, with those that earlier steps of a plan would have changed."""

from __future__ import annotations

import grp
import os
import pwd

from pushcm.applier.files.entry import decode, encode


class User:
    def __init__(self, name: str, uid: int, gid: int, comment: str, home: str, shell: str) -> None:
        self.name = name
        self.uid = uid
        self.gid = gid
        self.comment = comment
        self.home = home
        self.shell = shell


class Group:
    def __init__(self, name: str, gid: int, members: list[str]) -> None:
        self.name = name
        self.gid = gid
        self.members = members


class Accounts:
    """Asks the C library, so it starts no process and is never stale after a command."""

    def __init__(self) -> None:
        self._users: dict[str, User | None] = {}
        self._groups: dict[str, Group | None] = {}

    def user(self, name: str) -> User | None:
        if name in self._users:
            return self._users[name]
        try:
            return _user(pwd.getpwnam(_native(name)))
        except (KeyError, ValueError):
            return None

    def group(self, name: str) -> Group | None:
        if name in self._groups:
            return self._groups[name]
        try:
            return _group(grp.getgrnam(_native(name)))
        except (KeyError, ValueError):
            return None

    def users(self) -> list[User]:
        found = {user.name: user for user in map(_user, pwd.getpwall())}
        return [user for user in {**found, **self._users}.values() if user]

    def groups(self) -> list[Group]:
        found = {group.name: group for group in map(_group, grp.getgrall())}
        return [group for group in {**found, **self._groups}.values() if group]

    def uid(self, name_or_id: str | int) -> int | None:
        """The id for a name, or `None` if there is no such user. Any number is its own id."""
        if is_id(name_or_id):
            return int(name_or_id)
        user = self.user(str(name_or_id))
        return user.uid if user else None

    def gid(self, name_or_id: str | int) -> int | None:
        """As `uid`, for a group."""
        if is_id(name_or_id):
            return int(name_or_id)
        group = self.group(str(name_or_id))
        return group.gid if group else None

    def user_name(self, uid: int) -> str:
        """The name to show for an id, which is the number if it has none."""
        try:
            return _text(pwd.getpwuid(uid).pw_name)
        except (KeyError, OverflowError):
            return next((u.name for u in self._users.values() if u and u.uid == uid), str(uid))

    def group_name(self, gid: int) -> str:
        """As `user_name`, for a group."""
        try:
            return _text(grp.getgrgid(gid).gr_name)
        except (KeyError, OverflowError):
            return next((g.name for g in self._groups.values() if g and g.gid == gid), str(gid))

    def plan_user(self, name: str, user: User | None) -> None:
        """Has later steps of a plan see `user` under this name. `None` is one that was removed."""
        self._users[name] = user

    def plan_group(self, name: str, group: Group | None) -> None:
        """As `plan_user`, for a group."""
        self._groups[name] = group


def is_id(value: object) -> bool:
    text = str(value)
    return bool(text) and not text.strip("0123456789")


def _user(found: pwd.struct_passwd) -> User:
    comment, home, shell = map(_text, (found.pw_gecos, found.pw_dir, found.pw_shell))
    return User(_text(found.pw_name), found.pw_uid, found.pw_gid, comment, home, shell)


def _group(found: grp.struct_group) -> Group:
    return Group(_text(found.gr_name), found.gr_gid, [_text(name) for name in found.gr_mem])


# `pwd` and `grp` speak the locale's encoding, which may be ASCII.


def _native(text: str) -> str:
    return os.fsdecode(encode(text))


def _text(native: str) -> str:
    return decode(os.fsencode(native))
