"""What labs need of the machine that they run on."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

HOME = Path(os.environ.get("LAB_DIR", "/var/tmp/pushcm-lab")).resolve()
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
MACHINE_TOOLS = {
    "mmdebstrap": "mmdebstrap",
    "dpkg-scanpackages": "dpkg-dev",
    "ssh-keygen": "openssh-client",
    "ip": "iproute2",
    "nft": "nftables",
}


class LabError(Exception):
    """A failure to show to the user without a traceback."""


def run(*command: str | Path, stdin: str = "", env: dict[str, str] | None = None) -> str:
    done = subprocess.run(
        command,
        input=stdin,
        env=os.environ | {"PATH": PATH} | (env or {}),
        umask=0o022,
        text=True,
        capture_output=True,
    )
    if done.returncode:
        raise LabError(f"{command[0]} failed:\n{(done.stdout + done.stderr)[-3000:]}")
    return done.stdout


def wait_until(condition: Callable[[], bool], what: str, seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise LabError(f"gave up waiting for {what}")
        time.sleep(0.01)


def make_key(path: Path) -> str:
    """Writes a key pair and returns the public half."""
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", path)
    return path.with_suffix(".pub").read_text().strip()


def why_unavailable() -> str | None:
    """Why this machine cannot run a lab, if it cannot."""
    if sys.platform != "linux" or os.geteuid() != 0:
        return "lab hosts need root on Linux"
    if missing := [
        package for tool, package in MACHINE_TOOLS.items() if not shutil.which(tool, path=PATH)
    ]:
        return f"lab hosts need the Debian packages {', '.join(missing)}"
    probe = subprocess.run(
        ["unshare", "--mount", "--net", "--pid", "--fork", "true"], capture_output=True
    )
    return "lab hosts need the right to make namespaces" if probe.returncode else None
