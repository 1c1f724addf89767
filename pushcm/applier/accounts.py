"""Users and groups by name and number, with those that a plan would have made or removed."""

from __future__ import annotations

import grp
import os
import pwd

from pushcm.applier.resource import Failure

#: A plan's id for an account whose number the system has yet to choose. Each gets the next lower.
FIRST_UNKNOWN_ID = -2


class Accounts:
    def __init__(self) -> None:
        self._uids: dict[str, int | None] = {}
        self._gids: dict[str, int | None] = {}
        self._homes: dict[str, str] = {}

    def uid(self, user: str | int) -> int | None:
        """A number stands for itself. None if there is no such user."""
        if _is_number(user):
            return int(user)
        if user in self._uids:
            return self._uids[str(user)]
        entry = find_user(user)
        return entry.pw_uid if entry else None

    def gid(self, group: str | int) -> int | None:
        if _is_number(group):
            return int(group)
        if group in self._gids:
            return self._gids[str(group)]
        entry = find_group(group)
        return entry.gr_gid if entry else None

    def user_name(self, uid: int) -> str:
        """The name, or else the number as text."""
        entry = find_user(uid)
        return _name_of(uid, self._uids) or (entry.pw_name if entry else str(uid))

    def group_name(self, gid: int) -> str:
        entry = find_group(gid)
        return _name_of(gid, self._gids) or (entry.gr_name if entry else str(gid))

    def home(self, user: str | int) -> str | None:
        entry = find_user(user)
        return self._homes.get(str(user)) or (entry.pw_dir if entry else None)

    def is_assumed(self, *, user: str | int | None = None, group: str | int | None = None) -> bool:
        """Whether the plan would have made, changed or removed either account."""
        return user in self._uids or group in self._gids

    def assume_user(self, name: str, uid: int | None = None, home: str | None = None) -> None:
        self._uids[name] = FIRST_UNKNOWN_ID - len(self._uids) if uid is None else uid
        if home:
            self._homes[name] = home

    def assume_group(self, name: str, gid: int | None = None) -> None:
        self._gids[name] = FIRST_UNKNOWN_ID - len(self._gids) if gid is None else gid

    def assume_no_user(self, name: str) -> None:
        self._uids[name] = None

    def assume_no_group(self, name: str) -> None:
        self._gids[name] = None


def find_user(user: str | int) -> pwd.struct_passwd | None:
    try:
        return pwd.getpwuid(int(user)) if _is_number(user) else pwd.getpwnam(str(user))
    except (KeyError, OverflowError, ValueError):
        return None


def find_group(group: str | int) -> grp.struct_group | None:
    try:
        return grp.getgrgid(int(group)) if _is_number(group) else grp.getgrnam(str(group))
    except (KeyError, OverflowError, ValueError):
        return None


def credentials(
    user: str | int | None, group: str | int | None
) -> tuple[int, int, list[int] | None]:
    """The uid, gid and other groups for a command. No list means that they stay as they are."""
    uid, gid, groups = os.geteuid(), os.getegid(), None
    account = None if user is None else find_user(user)
    if user is not None and account is None:
        raise Failure(f"there is no user '{user}'")
    if account and (uid == 0 or account.pw_uid != uid):
        uid, gid = account.pw_uid, account.pw_gid
        groups = os.getgrouplist(account.pw_name, gid)
    if group is not None:
        entry = find_group(group)
        if entry is None:
            raise Failure(f"there is no group '{group}'")
        gid = entry.gr_gid
    if os.geteuid() != 0 and (uid, gid) != (os.geteuid(), os.getegid()):
        raise Failure("only root can run a command as another user or group")
    return uid, gid, groups


def _is_number(account: str | int) -> bool:
    return isinstance(account, int) or account.isdecimal()


def _name_of(number: int, assumed: dict[str, int | None]) -> str | None:
    return next((name for name, each in assumed.items() if each == number), None)
