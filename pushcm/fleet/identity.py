"""Who is running pushcm, and from which commit, as hosts and the history record it."""

from __future__ import annotations

import asyncio
import os
import pwd
import time
from pathlib import Path

from pushcm.fleet.session import RunIdentity


async def identify_run(root: Path) -> RunIdentity:
    run_id = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{os.urandom(3).hex()}"
    return RunIdentity(run_id, f"{_user_name()}@{os.uname().nodename}", await _head_commit(root))


def _user_name() -> str:
    try:
        return os.environ.get("SUDO_USER") or pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # A container may run as a user that has no name.
        return str(os.getuid())


async def _head_commit(root: Path) -> str | None:
    if not any((folder / ".git").exists() for folder in (root, *root.parents)):
        return None
    try:
        git = await asyncio.create_subprocess_exec(
            *("git", "rev-parse", "--verify", "--quiet", "HEAD"),
            cwd=root,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
        )
    except FileNotFoundError:
        return None
    output, _ = await git.communicate()
    return output.decode().strip() or None
