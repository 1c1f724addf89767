"""Every host exports an sshkey and collects all: `python -m tests.bench.exports [HOSTS ...]`.

The output grows with the square of the hosts, so the time for each resource in it should not grow.
`--ssh` gathers the facts from real lab hosts and plans on them, at several `--concurrency`s.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path

from tests.bench.measuring import measure
from tests.lab import Lab
from tests.support.commands import FACTS, PUSHCM

MANIFEST = """
$me = $trusted['certname']
@@sshkey { $me: type => 'ssh-ed25519', key => sha256($me) }
Sshkey <<| |>>
"""


def run(hosts, command, *options):
    """What the command costs on a new site, and the keys in all that it prints."""
    with tempfile.TemporaryDirectory() as folder:
        site = Path(folder)
        (site / "inventory.yaml").write_text(f'groups: {{fleet: {{hosts: ["host[1:{hosts}]"]}}}}')
        (site / "site.pp").write_text(MANIFEST)
        arguments = [*PUSHCM, command, "all", "--manifest", "site.pp", "--format", "json", *options]
        cost, output = measure(list(map(str, arguments)), site, 1800)
    resources = (
        each for host in json.loads(output)["hosts"].values() for each in host["resources"]
    )
    keys = sum(each.get("ref", each.get("type")).startswith("Sshkey") for each in resources)
    assert keys == hosts * hosts, keys
    return cost, keys


def show(label, cost, keys):
    each = f"{keys:7} keys, {cost.cpu_s / keys * 1e6:4.0f} CPU us a key"
    print(
        f"{label:27} {cost.wall_s:5.1f} s {cost.cpu_s:5.1f} CPU s {cost.peak_mib:4.0f} MiB {each}"
    )


def over_ssh(hosts):
    lab = Lab(f"bench-exports-{os.getpid()}")
    try:
        options = ["--ssh-config", lab.up(hosts)]
        for concurrency in (1, 7, hosts):
            measured = run(hosts, "plan", *options, "--concurrency", str(concurrency))
            show(f"{hosts} hosts, --concurrency {concurrency}", *measured)
    finally:
        lab.down()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hosts", type=int, nargs="*", default=[125, 250, 500])
    parser.add_argument("--ssh", action="store_true")
    arguments = parser.parse_args()
    for hosts in arguments.hosts:
        if arguments.ssh:
            over_ssh(hosts)
        else:
            show(f"{hosts} hosts", *run(hosts, "compile", "--facts", FACTS))


if __name__ == "__main__":
    main()
