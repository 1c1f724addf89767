"""What the benchmark knows of a tool, and the virtual environment that holds the peers."""

import fcntl
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

from tests.bench.fleet.hosts import Hosts

CACHE = Path(os.environ.get("BENCH_DIR", "/var/tmp/pushcm-bench"))
PEERS = ["ansible-core", "mitogen", "pyinfra", "asyncssh"]


@dataclass
class Commands:
    apply: list[str]
    dry: list[str]


@dataclass
class Tool:
    #: Writes the workload into a folder, in the tool's own idiom, and says how to run it there.
    prepare: Callable[[Path, Hosts], Commands]
    version: Callable[[], str]
    image: str = "plain"
    #: Whether it changes hosts at all.
    manages: bool = True


@cache
def venv() -> Path:
    """The bin folder of the peers' virtual environment, made on first use."""
    CACHE.mkdir(parents=True, exist_ok=True)
    folder = CACHE / "venv"
    with open(CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            subprocess.run([folder / "bin/pip", "install", "--quiet", *PEERS], check=True)
            (folder / "complete").touch()
    return folder / "bin"


def site_packages() -> Path:
    return next(venv().parent.glob("lib/*/site-packages"))


def peer_versions(*packages: str) -> str:
    found = distributions(path=[str(site_packages())])
    return ", ".join(sorted(f"{d.name} {d.version}" for d in found if d.name in packages))


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
