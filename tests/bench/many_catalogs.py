"""A large fleet, compiled offline with exports: `python -m tests.bench.many_catalogs [HOSTS ...]`.

Each web host has 20 files of 2 KiB and exports a host entry. Two monitors collect all the entries.
Memory should grow far more slowly than the output. Other options, such as `--scheduler ADDRESS`,
go to pushcm.
"""

import argparse
import json
import tempfile
from pathlib import Path

from tests.bench.measuring import measure, pushcm_command
from tests.support.commands import FACTS
from tests.support.site_files import write_site

MANIFEST = """
define setting() {
  file { "/etc/app/${title}": content => inline_epp('<% 100.each |$n| { %>
option<%= $n %> = <%= $trusted[certname] %><% } %>') }
}
node /^web/ {
  20.each |$n| { setting { "part${n}": } }
  @@host { $trusted['certname']: ip => '127.0.0.1' }
}
node /^monitor/ { Host <<| |>> }
"""


def compile_fleet(hosts, options):
    """The cost, and the size of the output in MiB."""
    inventory = f"hosts: ['monitor[1:2]', 'web[1:{hosts - 2}]']"
    with tempfile.TemporaryDirectory() as folder:
        site = Path(folder)
        write_site(site, {"inventory.yaml": inventory, "manifests/site.pp": MANIFEST})
        command = [*pushcm_command(), "compile", "all", "--facts", str(FACTS), "--no-reuse"]
        # A child's peak memory starts at its parent's, so the output must never be held here.
        to_file = ["sh", "-c", 'exec "$@" >output.json', "sh"]
        cost, _ = measure([*to_file, *command, "--format", "json", *options], site, 1800)
        with open(site / "output.json") as output:
            entries = [entries_in(line) for line in output if line.startswith('"')]
        assert sorted(entries) == [0] * (hosts - 2) + [hosts - 2] * 2
        return cost, (site / "output.json").stat().st_size / 2**20


def entries_in(line):
    [catalog] = json.loads("{" + line.rstrip(",\n") + "}").values()
    return sum(each["type"] == "Host" and not each["exported"] for each in catalog["resources"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hosts", type=int, nargs="*", default=[1250, 5000])
    arguments, options = parser.parse_known_args()
    for hosts in arguments.hosts:
        (wall, cpu, peak), size = compile_fleet(hosts, options)
        figures = f"{wall:5.1f} s {cpu:5.1f} CPU s {peak:4.0f} MiB, for {size:4.0f} MiB of output"
        print(f"{hosts:5} hosts: {figures}  {cpu / hosts * 1000:.1f} CPU ms a host", flush=True)


if __name__ == "__main__":
    main()
