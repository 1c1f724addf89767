"""Fresh lab hosts, and the check that a tool left them as it should."""

import json
import os
import shlex
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.bench.fleet.workload import DRIFTED, SNAPSHOT, expected_state
from tests.bench.measuring import BenchError
from tests.lab import Lab


class Hosts:
    def __init__(self, lab: Lab) -> None:
        self._hosts = lab.hosts()
        self.names = [host.name for host in self._hosts]
        self.ssh_config = str(lab.ssh_config)

    def run_on_each(self, *command: str) -> dict[str, str]:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            printed = pool.map(lambda host: host.run(shlex.join(command)), self._hosts)
            return dict(zip(self.names, printed, strict=True))

    def cpu_seconds(self) -> float:
        """What the first host has spent so far on SSH sessions that have ended."""
        stats = self._hosts[0].run("cat /proc/1/stat /proc/$(cat /run/sshd.pid)/stat")
        ticks = [int(field) for stat in stats.splitlines() for field in stat.split()[13:17]]
        return sum(ticks) / os.sysconf("SC_CLK_TCK")

    def drift(self) -> None:
        self.run_on_each("sh", "-c", 'echo drift | tee -a "$@"', "sh", *DRIFTED)

    def verify(self, drifted: bool) -> None:
        for host, printed in self.run_on_each("python3", "-I", "-c", SNAPSHOT).items():
            found, wanted = json.loads(printed), expected_state(host, drifted)
            for key in sorted(found | wanted):
                if found.get(key) != wanted.get(key):
                    raise BenchError(f"{host}: {key} is {found.get(key)}, not {wanted.get(key)}")


@contextmanager
def fresh_hosts(count: int, image: str) -> Iterator[Hosts]:
    lab = Lab(f"bench-fleet-{os.getpid()}")
    try:
        lab.up(count, image)
        yield Hosts(lab)
    finally:
        lab.down()
