"""One apply on many real SSH hosts. Needs root: `python -m tests.bench.many_hosts [HOSTS ...]`.

The controller may open 1,024 files, and cannot raise that. The hosts share its cores, so the wall
time is mostly theirs: the controller's own share is the CPU time.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

from tests.bench.measuring import measure, pushcm_command
from tests.lab import Lab
from tests.support.site_files import write_site

FILES = 20
MANIFEST = f"""
{FILES}.each |$n| {{
  file {{ "/srv/${{n}}": content => "${{facts['networking']['hostname']}} ${{round}}\\n" }}
}}
"""


def apply(lab, hosts):
    """Each size writes other content, so that every file changes."""
    inventory = {"defaults": {"vars": {"round": hosts}}, "hosts": [f"host[1:{hosts}]"]}
    with tempfile.TemporaryDirectory() as folder:
        site = Path(folder)
        write_site(site, {"inventory.yaml": json.dumps(inventory), "manifests/site.pp": MANIFEST})
        command = ["prlimit", "--nofile=1024:1024", *pushcm_command(), "apply", "all"]
        options = ["--ssh-config", str(lab.ssh_config), "--format", "json"]
        cost, output = measure([*command, *options], site, 900)
    results = json.loads(output)["hosts"].values()
    changed = sum(each["status"] == "changed" for host in results for each in host["resources"])
    assert changed == hosts * FILES, changed
    assert lab.host(f"host{hosts}").run("cat /srv/0") == f"host{hosts} {hosts}\n"
    return cost


def main(sizes):
    lab = Lab(f"bench-many-{os.getpid()}")
    try:
        lab.up(max(sizes))
        for hosts in sizes:
            wall, cpu, peak = apply(lab, hosts)
            each = f"{wall / hosts * 1000:4.0f} ms, {cpu / hosts * 1000:3.0f} CPU ms a host"
            print(f"{hosts:4} hosts: {wall:5.1f} s {cpu:5.1f} CPU s {peak:4.0f} MiB  {each}")
    finally:
        lab.down()


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [50, 100, 200])
