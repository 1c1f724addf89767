"""Each row of the benchmark. A row counts only if every host has as many resources as in Puppet."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tests.bench.compile.sites import Role, Site, generate
from tests.bench.measuring import BenchError, Cost, measure, pushcm_command

#: Two for each family of operating systems.
WARM_UPS = 4
TIME_LIMIT = 3600
#: Each of pushcm's rows: whether `.pushcm/` is kept from the run before, and whether reuse is on.
PUSHCM_ROWS = {
    "pushcm cold, no reuse": (False, False),
    "pushcm cold": (False, True),
    "pushcm cached": (True, True),
    "pushcm cached, no reuse": (True, False),
}


@dataclass
class Run:
    name: str
    cost: Cost
    resources: dict[str, int]
    #: Puppet's figure over this run's, so above 1 is better than Puppet.
    ratios: dict[str, float] = field(default_factory=dict)


def benchmark(folder: Path, role: Role, hosts: int, times: int) -> list[Run]:
    runs = []
    for label, count, warm in (("one", 1, False), ("many", hosts, True)):
        site = generate(folder / label, role, count)
        rounds = [  # The rows take turns, so that slow spells hit them alike.
            [_puppet(site, warm), *(_pushcm(site, row) for row in PUSHCM_ROWS)]
            for _ in range(times)
        ]
        puppet, *rows = map(_median, zip(*rounds, strict=True))
        runs.append(puppet)
        for run in rows:
            _check_counts(run, puppet)
            figures = zip(("wall", "cpu", "memory"), puppet.cost, run.cost, strict=True)
            run.ratios = {what: theirs / ours for what, theirs, ours in figures}
            runs.append(run)
    return runs


def _puppet(site: Site, warm: bool) -> Run:
    script = Path(__file__).with_name("puppet.rb")
    arguments = [script, site.path, site.facts, WARM_UPS if warm else 0, *site.hosts]
    cost, printed = measure(["ruby", "-W0", *map(str, arguments)], site.path, TIME_LIMIT)
    answer = json.loads(printed)
    if warm:
        cost = cost._replace(wall_s=answer["wall"], cpu_s=answer["cpu"])
    return Run("puppet warm" if warm else "puppet cold", cost, answer["resources"])


def _pushcm(site: Site, row: str) -> Run:
    cached, reuse = PUSHCM_ROWS[row]
    if not cached:
        shutil.rmtree(site.path / ".pushcm", ignore_errors=True)
    options = ["--site", str(site.path), "--facts", str(site.facts), "--format", "json"]
    options += [] if reuse else ["--no-reuse"]
    cost, printed = measure([*pushcm_command(), "compile", "all", *options], site.path, TIME_LIMIT)
    resources = {
        host: sum((r["type"], r["title"]) != ("Class", "Settings") for r in catalog["resources"])
        for host, catalog in json.loads(printed)["hosts"].items()
    }
    return Run(row, cost, resources)


def _median(runs: Sequence[Run]) -> Run:
    return sorted(runs, key=lambda run: run.cost.wall_s)[(len(runs) - 1) // 2]


def _check_counts(run: Run, puppet: Run) -> None:
    for host in sorted(run.resources | puppet.resources):
        got, want = run.resources.get(host, 0), puppet.resources.get(host, 0)
        if got != want:
            raise BenchError(f"{run.name}: {host} has {got} resources, and Puppet gives {want}")
