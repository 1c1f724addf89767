"""How soon `explain` and `lookup` answer with warm caches: `python -m tests.bench.questions`.

The site has 20 web servers of about 350 resources each, in the Puppet language and EPP alone.
"""

import json
import os
import re
import statistics
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from pushcm.fleet.store import Store
from tests.support.commands import FACTS, PUSHCM
from tests.support.site_files import write_site

RUNS = 11
HOSTS = [f"web{number:04}.example.com" for number in range(1, 21)]
QUESTIONS = [
    ["explain", HOSTS[0], "File[/etc/nginx/conf.d/site3.example.com.conf]"],
    ["lookup", HOSTS[0], "profile::web::sites", "--explain"],
]
COMMON = {
    "lookup_options": {
        "profile::base::packages": {"merge": "unique"},
        "profile::base::sysctls": {"merge": "hash"},
        "profile::web::sites": {"merge": "deep"},
    },
    "time_servers": [f"ntp{n}.%{{facts.networking.domain}}" for n in (1, 2, 3)],
    "profile::base::packages": ["curl", "git", "htop", "jq", "less", "rsync", "tmux"],
    "profile::base::sysctls": {"vm.swappiness": 10, "kernel.panic": 30},
    "profile::base::admins": {f"admin{n}": {"uid": 1000 + n, "key": f"AAAA{n}"} for n in range(20)},
}
WEB = {
    "profile::base::sysctls": {"net.core.somaxconn": 4096, "fs.file-max": 500000},
    "profile::web::settings": {
        "log": {"level": "info", "node": "%{trusted.certname}"},
        "database": {"host": "db1.example.com", "pool": 8, "tls": True},
    },
    "profile::web::sites": {
        f"site{n}.example.com": {"port": 9000 + n, "tls": n % 2 == 0} for n in range(22)
    },
}


def write_pure_site(root):
    """In `pure_role.txt`, a line `--- PATH` starts a file."""
    text = Path(__file__).with_name("pure_role.txt").read_text()
    parts = re.split(r"^--- (\S+)\n", text, flags=re.MULTILINE)
    documents = {
        "inventory.yaml": {"hosts": HOSTS},
        "data/common.yaml": COMMON,
        "data/web.yaml": WEB,
    }
    files = dict(zip(parts[1::2], parts[2::2], strict=True))
    store = Store(
        write_site(root, files | {name: yaml.dump(data) for name, data in documents.items()})
    )
    for host in HOSTS:
        store.remember_facts(host, json.loads(FACTS.read_text()))
    store.close()


def measure(question, site):
    start, before = time.perf_counter(), os.times()
    subprocess.run([*PUSHCM, *question, "--site", site], check=True, stdout=subprocess.DEVNULL)
    after = os.times()
    return time.perf_counter() - start, sum(after[2:4]) - sum(before[2:4])


def main():
    with TemporaryDirectory() as site:
        write_pure_site(Path(site))
        for question in QUESTIONS:
            measure(question, site)
            wall, cpu = map(
                statistics.median, zip(*(measure(question, site) for _ in range(RUNS)), strict=True)
            )
            print(f"{question[0]:8} {wall:.2f} s, {cpu:.2f} CPU s, the median of {RUNS} runs")
    print(f"load average: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
