"""How a new login reaches the watchdog, and learns what it decided."""

from __future__ import annotations

import json
import os
import socket
import time

from pushcm.applier.state import state_folder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

#: Both are in the state folder.
SOCKET_NAME, VERDICT_NAME = "watchdog", "verdict"
#: A watchdog that is busy undoing answers when it is done.
PATIENCE_SECONDS = 20


def prove(run: str, login_age: float | None) -> dict[str, Any]:
    """`login_age` is how long ago this login began. None only asks, and proves nothing.

    The `state` is `kept`, `undone`, `watching`, or `gone` for a watchdog that left no word.
    """
    began = None if login_age is None else time.monotonic() - login_age
    folder, state = state_folder(), "watching"
    try:
        with socket.socket(socket.AF_UNIX) as watchdog:
            watchdog.settimeout(PATIENCE_SECONDS)
            os.chdir(folder)  # a socket's whole path may be only about 100 bytes
            watchdog.connect(SOCKET_NAME)
            watchdog.sendall(json.dumps({"run": run, "began": began}).encode("ascii"))
            watchdog.recv(1)
    except socket.timeout:
        pass
    except OSError:
        state = "gone"
    finally:
        os.chdir("/")
    try:
        with open(f"{folder}/{VERDICT_NAME}", encoding="ascii") as file:
            verdict: dict[str, Any] = json.load(file)
    except (OSError, ValueError):
        verdict = {}
    return verdict if verdict.get("run") == run else {"state": state}
