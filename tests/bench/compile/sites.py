"""The sites that are compiled. In a file of `roles/`, the line `--- PATH` starts a file."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROLE_FILES = Path(__file__).with_name("roles")
FACT_SETS = Path(__file__).parents[2] / "conformance" / "facts"
DEBIAN_MODULES = Path("/usr/share/puppet/modules")
MIB = 1024 * 1024


@dataclass(frozen=True)
class Role:
    file: str
    modulepath: str
    web_sites: int
    admins: int


ROLES = {
    "forge": Role("forge.txt", f"modules:{DEBIAN_MODULES}", web_sites=6, admins=10),
    "pure": Role("pure.txt", "modules", web_sites=22, admins=20),
}


def host_name(number: int) -> str:
    return f"web{number:04}.example.com"


def host_facts(number: int) -> dict[str, Any]:
    """One of the conformance fact sets, with this host's name, addresses and size."""
    text = (FACT_SETS / ("debian12.json" if number % 2 else "rocky9.json")).read_text("utf-8")
    model = json.loads(text)["networking"]
    high, low = divmod(number, 250)
    for old, new in {
        model["hostname"]: host_name(number).partition(".")[0],
        model["ip"]: f"10.{high // 250}.{high % 250}.{low + 1}",
        model["ip6"]: f"2001:db8::{number:x}",
        model["mac"]: f"02:00:00:00:{high % 256:02x}:{low:02x}",
    }.items():
        text = re.sub(rf"\b{re.escape(old)}\b", new, text)
    facts: dict[str, Any] = json.loads(text)
    megabytes, processors = 4096 * (1 + number % 7), 2 * (1 + number % 5)
    size = f"{megabytes / 1024:.2f} GiB"
    facts["memory"]["system"].update(total=size, total_bytes=megabytes * MIB)
    facts["processors"]["count"] = processors
    facts.update(memorysize=size, memorysize_mb=float(megabytes), processorcount=processors)
    return facts


def hiera_data(role: Role, hosts: int) -> dict[str, dict[str, Any]]:
    """The data files that both roles share. Every third host has a file of its own."""
    data: dict[str, dict[str, Any]] = {
        "common": {
            "lookup_options": {
                "profile::base::packages": {"merge": "unique"},
                "profile::base::sysctls": {"merge": "hash"},
                "profile::web::sites": {"merge": "deep"},
            },
            "time_servers": [f"ntp{n}.%{{facts.networking.domain}}" for n in (1, 2, 3)],
            "ssh::storeconfigs_enabled": False,
            "ssh::server_options": {"PermitRootLogin": "no", "PasswordAuthentication": "no"},
            "profile::base::packages": ["curl", "git", "htop", "jq", "less", "rsync", "tmux"],
            "profile::base::sysctls": {"vm.swappiness": 10, "kernel.panic": 30},
            "profile::base::admins": {
                f"admin{n}": {"uid": 1000 + n, "key": f"AAAAC3NzaC1lZDI1NTE5Example{n}"}
                for n in range(role.admins)
            },
        },
        "web": {
            "profile::base::sysctls": {"net.core.somaxconn": 4096, "fs.file-max": 500000},
            "profile::web::settings": {
                "log": {"level": "info", "node": "%{trusted.certname}"},
                "database": {"host": "db1.example.com", "pool": 8, "tls": True},
            },
            "profile::web::sites": {
                f"site{n}.example.com": {"port": 9000 + n, "tls": n % 2 == 0}
                for n in range(role.web_sites)
            },
        },
    }
    for number in range(3, hosts + 1, 3):
        data[f"nodes/{host_name(number)}"] = {
            "profile::web::sites": {f"preview{number}.example.com": {"port": 8999, "tls": False}}
        }
    return data


def to_yaml(mapping: dict[str, Any], indent: str = "") -> str:
    """Block YAML for nested mappings, with every other value in JSON's spelling."""
    return "".join(
        f"{indent}{key}:\n{to_yaml(value, indent + '  ')}"
        if isinstance(value, dict)
        else f"{indent}{key}: {json.dumps(value)}\n"
        for key, value in mapping.items()
    )


@dataclass(frozen=True)
class Site:
    path: Path
    facts: Path
    hosts: list[str]


def generate(folder: Path, role: Role, hosts: int) -> Site:
    numbers = range(1, hosts + 1)
    site = Site(folder / "production", folder / "facts", [host_name(n) for n in numbers])
    bundle = "".join((ROLE_FILES / name).read_text("utf-8") for name in ("common.txt", role.file))
    parts = re.split(r"^--- (\S+)\n", bundle, flags=re.MULTILINE)
    texts = dict(zip(parts[1::2], parts[2::2], strict=True))
    texts["environment.conf"] = f"modulepath = {role.modulepath}\n"
    texts["inventory.yaml"] = to_yaml({"groups": {"web": {"hosts": site.hosts}}})
    texts |= {f"data/{name}.yaml": to_yaml(data) for name, data in hiera_data(role, hosts).items()}
    files = {site.path / name: text for name, text in texts.items()}
    files |= {site.facts / f"{host_name(n)}.json": json.dumps(host_facts(n)) for n in numbers}
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    return site
