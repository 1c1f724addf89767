"""Puts a host on hold, and releases it. `standing` reads what this writes."""

from __future__ import annotations

import json
import os
import time

from pushcm.applier.files.disk import DiskFiles
from pushcm.applier.standing import SHARED_HOLD, current_hold, hold_paths
from pushcm.applier.state import Refusal, make_private, state_folder, timestamp

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

VERSION = 1


def hold(user: str, reason: str) -> dict[str, Any]:
    """It takes no lock, so that a rollout which is under way can be kept off the host."""
    path, former = hold_paths()[0], current_hold()
    record = {"version": VERSION, "user": user, "reason": reason, "since": timestamp(time.time())}
    try:
        make_private(state_folder())
        files = DiskFiles()
        files.write(path, json.dumps(record).encode("ascii"), mode=0o644)
        files.flush()
    except OSError as problem:
        raise Refusal("host-state", f"cannot write {path}: {problem.strerror}") from None
    return {"former": former, "binds_others": path == SHARED_HOLD or len(hold_paths()) == 1}


def release() -> dict[str, Any]:
    former = current_hold()
    for path in filter(os.path.isfile, hold_paths()):
        try:
            os.unlink(path)
        except OSError as problem:
            hint = " (it is root's: use --sudo)" if path == SHARED_HOLD and os.geteuid() else ""
            raise Refusal("host-state", f"cannot remove {path}: {problem.strerror}{hint}") from None
    return {"former": former}
