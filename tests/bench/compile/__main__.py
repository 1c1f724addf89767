"""Times catalog compilation by real Puppet and by pushcm. See docs/performance.md."""

import argparse
import json
import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from tests.bench.compile.runs import Run, benchmark
from tests.bench.compile.sites import DEBIAN_MODULES, ROLES, generate
from tests.bench.measuring import BenchError


def print_table(role: str, runs: list[Run]) -> None:
    counts = [count for run in runs for count in run.resources.values()]
    print(f"role {role}: {min(counts)} to {max(counts)} resources a host")
    print(f"  {'run':<24} hosts   wall s    CPU s  peak MiB  against Puppet")
    for run in runs:
        wall, cpu, peak = run.cost
        ratios = ", ".join(f"{what} {ratio:.1f}x" for what, ratio in run.ratios.items())
        figures = f"{len(run.resources):>6}{wall:>9.3f}{cpu:>9.2f}{peak:>10.0f}"
        print(f"  {run.name:<24}{figures}  {ratios}".rstrip(), flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tests.bench.compile", description=__doc__)
    parser.add_argument("--hosts", type=int, default=20, metavar="N", help="default: 20")
    parser.add_argument("--role", choices=ROLES, help="default: both")
    parser.add_argument("--runs", type=int, default=3, metavar="N", help="keep the median of N")
    parser.add_argument("--json", action="store_true", help="print one JSON document")
    parser.add_argument("--write", type=Path, metavar="DIR", help="only write the sites, in DIR")
    options = parser.parse_args()
    if min(options.hosts, options.runs) < 1:
        parser.error("--hosts and --runs must be at least 1")
    return options


def main() -> None:
    options = parse_arguments()
    roles = {name: role for name, role in ROLES.items() if options.role in (None, name)}
    if options.write:
        for name, role in roles.items():
            site = generate(options.write / name, role, options.hosts)
            print(shlex.join(["--site", str(site.path), "--facts", str(site.facts)]))
        return
    if not shutil.which("puppet") or not (DEBIAN_MODULES / "apache").is_dir():
        raise BenchError("this needs Debian's Puppet and its modules, as listed in .ci/packages")
    results = {}
    with tempfile.TemporaryDirectory(prefix="pushcm-bench-") as scratch:
        for name, role in roles.items():
            runs = benchmark(Path(scratch, name), role, options.hosts, options.runs)
            results[name] = [vars(run) | {"cost": run.cost._asdict()} for run in runs]
            if not options.json:
                print_table(name, runs)
    note = f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} processors"
    print(json.dumps({"roles": results, "note": note}, indent=2) if options.json else note)


if __name__ == "__main__":
    try:
        main()
    except BenchError as problem:
        sys.exit(f"error: {problem}")
