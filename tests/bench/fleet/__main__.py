"""Times pushcm and its peers on the same work, on lab hosts. See docs/performance.md."""

import argparse
import json
import os
import signal
import statistics
import sys
from collections import defaultdict
from typing import Any

from tests.bench.fleet.runs import TOOLS, Sample, run_scenarios
from tests.bench.measuring import BenchError
from tests.lab import LabError, why_unavailable

DEFAULT_TOOLS = "floor,pushcm,no-reuse,puppet,pyinfra,mitogen"
HEADING = " " * 15 + "   wall s   ratio   cpu s  peak MiB  host cpu s  busy cores"
ROW = "{wall_s:9.2f}{ratio:8.2f}{cpu_s:8.2f}{peak_mib:10.0f}{host_cpu_s:12.2f}{busy:12.1f}"


def benchmark(names: list[str], hosts: int, runs: int, seconds: float) -> dict[str, Any]:
    samples: dict[str, dict[str, list[Sample]]] = {name: defaultdict(list) for name in names}
    errors = {}
    for _ in range(runs):  # Tools take turns, so that slow spells hit them alike.
        for name in list(samples):
            try:
                for scenario, sample in run_scenarios(name, hosts, seconds):
                    samples[name][scenario].append(sample)
            except (BenchError, LabError) as failure:
                errors[name] = str(failure)
                del samples[name]
    rows = {
        name: {scenario: medians(taken) for scenario, taken in scenarios.items()}
        for name, scenarios in samples.items()
    }
    baseline = next((name for name in ("pushcm", *rows) if name in rows), "")
    for scenarios in rows.values():
        for scenario, row in scenarios.items():
            row["ratio"] = row["wall_s"] / rows[baseline][scenario]["wall_s"]
    versions = {name: TOOLS[name].version() for name in rows}
    setting = {"hosts": hosts, "runs": runs, "cores": os.cpu_count(), "baseline": baseline}
    return setting | {"tools": rows, "versions": versions, "errors": errors}


def medians(samples: list[Sample]) -> Sample:
    return {key: statistics.median(sample[key] for sample in samples) for key in samples[0]}


def print_report(report: dict[str, Any]) -> None:
    print("{hosts} hosts, {cores} cores, median of {runs}, ratios to {baseline}".format(**report))
    print(HEADING)
    for name, scenarios in report["tools"].items():
        for scenario, row in scenarios.items():
            print(f"{name:9}{scenario:6}{ROW.format(**row)}")
    for name, version in report["versions"].items():
        print(f"{name}: {version}")
    for name, failure in report["errors"].items():
        print(f"{name} failed: {failure}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.bench.fleet", description=__doc__)
    parser.add_argument("--hosts", type=int, default=10, metavar="N")
    parser.add_argument("--tools", default=DEFAULT_TOOLS, help="default: %(default)s")
    parser.add_argument("--runs", type=int, default=1, metavar="N", help="each on fresh hosts")
    parser.add_argument("--timeout", type=float, default=1800, metavar="S", help="for one command")
    parser.add_argument("--json", action="store_true", help="print one JSON document")
    options = parser.parse_args()
    names = options.tools.split(",")
    if unknown := set(names) - set(TOOLS):
        parser.error(f"unknown tools: {', '.join(sorted(unknown))}")
    if min(options.hosts, options.runs) < 1:
        parser.error("--hosts and --runs must be at least 1")
    if reason := why_unavailable():
        parser.error(reason)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the lab is taken down
    report = benchmark(names, options.hosts, options.runs, options.timeout)
    if options.json:
        print(json.dumps(report, indent=2))
    else:
        print_report(report)
    return int(bool(report["errors"]))


if __name__ == "__main__":
    sys.exit(main())
