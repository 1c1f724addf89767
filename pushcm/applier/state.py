"""The private folder in which a host remembers its runs, and the lock that guards it."""

from __future__ import annotations

import fcntl
import os
import stat
import time

from pushcm.applier.text import decode, encode

ROOT_FOLDER = "/var/lib/pushcm"
#: Below the home of any other user.
USER_FOLDER = ".local/state/pushcm"
FOLDER_VARIABLE = "PUSHCM_STATE_DIR"


class Refusal(Exception):
    """The run cannot start, and nothing was changed."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def state_folder() -> str:
    """It may not exist yet."""
    if os.environ.get(FOLDER_VARIABLE):
        return os.environ[FOLDER_VARIABLE]
    if os.geteuid() == 0:
        return ROOT_FOLDER
    home = os.path.expanduser("~")
    if os.path.isabs(home) and os.access(home, os.W_OK):
        return os.path.join(home, USER_FOLDER)
    return f"/var/tmp/pushcm-{os.geteuid()}"


def check_owner(folder: str) -> None:
    """Whoever owns the folder could make a run refresh, or a rollback write, what they like."""
    owners = {os.lstat(folder).st_uid, os.stat(folder).st_uid} if os.path.exists(folder) else set()
    if owners - {0, os.geteuid()}:
        raise Refusal("host-state", f"the state folder {folder} belongs to another user")


def make_private(folder: str) -> None:
    os.makedirs(folder, 0o700, exist_ok=True)
    check_owner(folder)
    if stat.S_IMODE(os.stat(folder).st_mode) != 0o700:
        os.chmod(folder, 0o700)


def timestamp(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(seconds))


class Lock:
    """One apply at a time. The kernel drops it with the process, so it is never stale.

    Commands do not inherit its descriptor, so a daemon that a run starts cannot hold it.
    """

    def __init__(self, folder: str, holder: str) -> None:
        self._folder = folder
        self._holder = holder

    def __enter__(self) -> int:
        """Gives the descriptor. A fork that keeps it keeps the lock."""
        try:
            make_private(self._folder)
            self._descriptor = os.open(f"{self._folder}/lock", os.O_RDWR | os.O_CREAT, 0o600)
        except OSError as problem:
            raise Refusal(
                "host-state",
                f"cannot keep state in {self._folder}: {problem.strerror} "
                f"(${FOLDER_VARIABLE} on the host names another folder)",
            ) from None
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            holder = decode(os.read(self._descriptor, 1000)).partition("\n")[0]
            os.close(self._descriptor)
            raise Refusal("host-busy", f"another apply holds the lock {holder}".strip()) from None
        self._sign()
        return self._descriptor

    def __exit__(self, *exception: object) -> None:
        os.close(self._descriptor)

    def _sign(self) -> None:
        line = f"({self._holder}, since {timestamp(time.time())}, process {os.getpid()})\n"
        try:
            os.write(self._descriptor, encode(line))
        except OSError:  # a full disk must not stop the run that would clear it
            os.ftruncate(self._descriptor, 0)
