"""What a Dask cluster takes off the controller: `python -m tests.bench.cluster [HOSTS]`.

Compiles both roles of the compile benchmark here, and then on two workers on loopback, over TLS.
The costs are the controller's alone. A second, larger run tells the fixed cost from a host's.
"""

import sys
import tempfile
from pathlib import Path

from tests.bench.compile.sites import ROLES, generate
from tests.bench.measuring import measure, pushcm_command
from tests.support.clusters import running_cluster

FEW = 10


def compile_hosts(site, count, *options):
    offline = ["--facts", str(site.facts), "--no-reuse", "--format", "json"]
    command = [*pushcm_command(), "compile", ",".join(site.hosts[:count]), *offline, *options]
    return measure(command, site.path, 900)


def compare(name, site, cluster):
    outputs, hosts = set(), len(site.hosts)
    compile_hosts(site, FEW)  # fills the parse cache
    for place, options in {"here": [], "on Dask": cluster.options}.items():
        few, _ = compile_hosts(site, FEW, *options)
        cost, output = compile_hosts(site, hosts, *options)
        outputs.add(output)
        each = (cost.cpu_s - few.cpu_s) / (hosts - FEW) * 1000
        figures = f"{cost.wall_s:5.1f} s {cost.cpu_s:5.1f} CPU s {cost.peak_mib:4.0f} MiB"
        print(f"{name:5} {place:7} {figures}, {each:5.1f} CPU ms a further host", flush=True)
    assert len(outputs) == 1, "the catalogs differ"


def main(hosts):
    with (
        tempfile.TemporaryDirectory() as sites,
        tempfile.TemporaryDirectory() as scratch,
        running_cluster(Path(scratch), sites, tls=True) as cluster,
    ):
        cluster.start_workers("one", "two")
        for name, role in ROLES.items():
            compare(name, generate(Path(sites, name), role, hosts), cluster)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
