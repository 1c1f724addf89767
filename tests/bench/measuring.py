"""What one command costs: wall time, CPU time and the memory of its whole process tree."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

LEAST_PAUSE = 0.02


class BenchError(Exception):
    """The benchmark cannot give a trustworthy figure."""


class Cost(NamedTuple):
    wall_s: float
    #: With the child processes that the command waited for.
    cpu_s: float
    #: Sampled. The kernel's own peak would include the benchmark, which the command forked from.
    peak_mib: float


def pushcm_command() -> list[str]:
    """`$PUSHCM`, or else the one beside this Python. Absolute, as tools run in other folders."""
    default = shlex.quote(str(Path(sys.executable).with_name("pushcm")))
    program, *arguments = shlex.split(os.environ.get("PUSHCM") or default)
    if not (found := shutil.which(program)):
        raise BenchError(f"{program} was not found: set $PUSHCM")
    return [os.path.abspath(found), *arguments]


def measure(command: list[str], folder: Path, seconds: float) -> tuple[Cost, bytes]:
    """Runs a command that must succeed, and gives its cost and its standard output."""
    environment = os.environ | {"LC_ALL": "C.UTF-8"}
    # An installed program has its bytecode. Without this, each start would compile the source.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        started = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=out, stderr=err
        )
        watcher = _Watcher(process.pid, seconds)
        watcher.start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
            wall = time.perf_counter() - started
            process.returncode = os.waitstatus_to_exitcode(status)
        finally:
            watcher.finished.set()
            process.kill()
        out.seek(0)
        err.seek(0)
        if process.returncode:
            why = "ran out of time" if wall > seconds else f"exited with {process.returncode}"
            said = (out.read()[-1000:] + err.read()[-1500:]).decode(errors="replace")
            raise BenchError(f"{shlex.join(command)} {why}:\n{said}")
        return Cost(wall, usage.ru_utime + usage.ru_stime, watcher.peak_mib), out.read()


def busy_cores() -> float:
    """How many cores other work keeps busy just now."""

    def idle_seconds() -> float:
        ticks = Path("/proc/stat").read_text().split()[4:6]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    before = idle_seconds()
    time.sleep(0.3)
    return max(0.0, (os.cpu_count() or 1) - (idle_seconds() - before) / 0.3)


class _Watcher(threading.Thread):
    """Samples the memory of a process tree on 3% of a core, and kills its root at a deadline."""

    def __init__(self, pid: int, seconds: float) -> None:
        super().__init__(daemon=True)
        self._pid = pid
        self._deadline = time.monotonic() + seconds
        self.finished = threading.Event()
        self.peak_mib = 0.0

    def run(self) -> None:
        pause = LEAST_PAUSE
        while not self.finished.wait(pause):
            before = time.thread_time()
            self.peak_mib = max(self.peak_mib, sum(map(_proportional_mib, _tree(self._pid))))
            pause = max(LEAST_PAUSE, (time.thread_time() - before) * 32)
            if time.monotonic() > self._deadline:
                os.kill(self._pid, signal.SIGKILL)
                return


def _tree(pid: int) -> Iterator[int]:
    yield pid
    with suppress(OSError):
        for task in os.listdir(f"/proc/{pid}/task"):
            for child in Path(f"/proc/{pid}/task/{task}/children").read_text().split():
                yield from _tree(int(child))


def _proportional_mib(pid: int) -> float:
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) / 1024
    return 0
