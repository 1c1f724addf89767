"""The tools, and the three runs that each makes on fresh hosts."""

import shlex
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tests.bench.fleet.hosts import fresh_hosts
from tests.bench.fleet.manifests import prepare_puppet, prepare_pushcm, puppet_version
from tests.bench.fleet.peers import prepare_ansible, prepare_floor, prepare_pyinfra
from tests.bench.fleet.tool import Tool, peer_versions
from tests.bench.measuring import busy_cores, measure, pushcm_command

SCENARIOS = ["first", "again", "dry"]
#: A pid namespace of its own, so that no SSH connection outlives the command.
CONTAINED = ["unshare", "--pid", "--kill-child", "--mount-proc", "sh", "-c", '"$@"; exit', "sh"]

TOOLS = {
    "floor": Tool(prepare_floor, partial(peer_versions, "asyncssh"), manages=False),
    "pushcm": Tool(partial(prepare_pushcm, reuse=True), lambda: shlex.join(pushcm_command())),
    "no-reuse": Tool(partial(prepare_pushcm, reuse=False), lambda: "pushcm with --no-reuse"),
    "puppet": Tool(prepare_puppet, puppet_version, image="puppet"),
    "pyinfra": Tool(prepare_pyinfra, partial(peer_versions, "pyinfra", "paramiko")),
    "mitogen": Tool(
        partial(prepare_ansible, mitogen=True), partial(peer_versions, "ansible-core", "mitogen")
    ),
    "ansible": Tool(
        partial(prepare_ansible, mitogen=False), partial(peer_versions, "ansible-core")
    ),
}

Sample = dict[str, float]


def run_scenarios(name: str, count: int, seconds: float) -> Iterator[tuple[str, Sample]]:
    tool = TOOLS[name]
    with (
        tempfile.TemporaryDirectory(prefix="fleet-") as site,
        fresh_hosts(count, tool.image) as hosts,
    ):
        commands = tool.prepare(Path(site), hosts)
        for scenario in SCENARIOS:
            dry = scenario == "dry"
            if dry and tool.manages:
                hosts.drift()
            spent, noise = hosts.cpu_seconds(), busy_cores()
            command = commands.dry if dry else commands.apply
            cost, _ = measure([*CONTAINED, *command], Path(site), seconds)
            sample = cost._asdict() | {"host_cpu_s": hosts.cpu_seconds() - spent, "busy": noise}
            if tool.manages:
                hosts.verify(drifted=dry)
            print(f"{name} {scenario}: {cost.wall_s:.2f} s", file=sys.stderr)
            yield scenario, sample
