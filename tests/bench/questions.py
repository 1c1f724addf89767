"""How soon `explain` and `lookup` answer with warm caches: `python -m tests.bench.questions`."""

import json
import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

from pushcm.fleet.store import Store
from pushcm.site import load_site
from tests.bench.compile.sites import ROLES, generate, host_name
from tests.bench.measuring import busy_cores, measure, pushcm_command

RUNS = 11
HOSTS = 20
QUESTIONS = [
    ["explain", host_name(1), "File[/etc/nginx/conf.d/site3.example.com.conf]"],
    ["lookup", host_name(1), "profile::web::sites", "--explain"],
]


def cache_facts(site):
    store = Store(load_site(site.path))
    for host in site.hosts:
        store.remember_facts(host, json.loads((site.facts / f"{host}.json").read_text()))
    store.close()


def main():
    with TemporaryDirectory() as scratch:
        site = generate(Path(scratch), ROLES["pure"], HOSTS)
        cache_facts(site)
        for question in QUESTIONS:
            command = [*pushcm_command(), *question]
            _, *costs = (measure(command, site.path, 60)[0] for _ in range(1 + RUNS))
            wall, cpu, _ = map(statistics.median, zip(*costs, strict=True))
            print(f"{question[0]:8} {wall:.2f} s, {cpu:.2f} CPU s, the median of {RUNS} runs")
    print(f"Other work keeps {busy_cores():.1f} cores busy.")


if __name__ == "__main__":
    main()
