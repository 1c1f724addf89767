"""Every host exports an sshkey and collects all: `python -m tests.bench.exports [HOSTS ...]`.

The output grows with the square of the hosts, so the time for each resource in it should not grow.
`--ssh` gathers the facts from real lab hosts and plans on them, at several `--concurrency`s.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from tests.lab import Lab
from tests.support.commands import FACTS, PUSHCM

MANIFEST = """
$me = $trusted['certname']
@@sshkey { $me: type => 'ssh-ed25519', key => sha256($me) }
Sshkey <<| |>>
"""


def run(hosts, command, *options):
    """The seconds that the command takes on a new site, and the keys in all that it prints."""
    with tempfile.TemporaryDirectory() as folder:
        site = Path(folder)
        (site / "inventory.yaml").write_text(f'groups: {{fleet: {{hosts: ["host[1:{hosts}]"]}}}}')
        (site / "site.pp").write_text(MANIFEST)
        arguments = [*PUSHCM, command, "all", "--manifest", "site.pp", "--format", "json", *options]
        start = time.perf_counter()
        output = subprocess.run(arguments, cwd=site, check=True, stdout=subprocess.PIPE).stdout
        seconds = time.perf_counter() - start
    resources = (
        each for host in json.loads(output)["hosts"].values() for each in host["resources"]
    )
    keys = sum(each.get("ref", each.get("type")).startswith("Sshkey") for each in resources)
    assert keys == hosts * hosts, keys
    return seconds, keys


def show(label, seconds, keys):
    print(f"{label:32} {seconds:6.2f} s  {keys:7} keys  {seconds / keys * 1e6:5.0f} us a key")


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
