"""The workload as a Puppet site, and the two tools that run it."""

import shutil
from pathlib import Path
from typing import Any

from tests.bench.fleet.hosts import Hosts
from tests.bench.fleet.tool import Commands, write
from tests.bench.fleet.workload import (
    CREATES,
    DIRECTORIES,
    EPP,
    FILES,
    GROUPS,
    LINES,
    LINES_FILE,
    LINKS,
    PACKAGES,
    ROOT,
    SHELL,
    UNLESS,
    USERS,
)
from tests.bench.measuring import BenchError, pushcm_command
from tests.lab.image import build_image
from tests.lab.machine import run

STDLIB = Path("/usr/share/puppet/modules.available/puppetlabs-stdlib")


def write_puppet_site(site: Path) -> None:
    def resource(kind: str, title: object, **attributes: object) -> str:
        body = ", ".join(f"{name} => {value!r}" for name, value in attributes.items())
        return f"{kind} {{ {title!r}: {body} }}"

    def ownership(item: dict[str, Any]) -> dict[str, Any]:
        return {key: item[key] for key in ("owner", "group", "mode")}

    def templated(file: dict[str, Any]) -> str:
        plain = resource("file", file["path"], ensure="file", **ownership(file)).removesuffix(" }")
        return f"{plain}, content => epp('fleet/app.conf.epp', {{port => {file['port']}}}) }}"

    manifest = [
        f"Exec {{ path => ['/usr/bin', '/bin'], provider => shell, require => File['{ROOT}'] }}",
        resource("package", PACKAGES, ensure="installed"),
        *(resource("group", g["name"], ensure="present", gid=g["gid"]) for g in GROUPS),
        *(
            resource("user", u["name"], ensure="present", uid=u["uid"], gid=u["group"], shell=SHELL)
            for u in USERS
        ),
        *(resource("file", d["path"], ensure="directory", **ownership(d)) for d in DIRECTORIES),
        *map(templated, FILES),
        *(resource("file", link["path"], ensure="link", target=link["target"]) for link in LINKS),
        *(resource("file_line", line, path=LINES_FILE, line=line) for line in LINES),
        *(resource("exec", c["command"], creates=c["creates"]) for c in CREATES),
        *(resource("exec", c["command"], unless=c["unless"]) for c in UNLESS),
    ]
    body = "".join(f"  {line}\n" for line in manifest)
    write(site / "manifests/site.pp", "include fleet\n")
    write(site / "modules/fleet/manifests/init.pp", f"class fleet {{\n{body}}}\n")
    write(site / "modules/fleet/templates/app.conf.epp", EPP)
    if not STDLIB.exists():
        raise BenchError(f"this needs Debian's package puppet-module-{STDLIB.name}")
    shutil.copytree(STDLIB, site / "modules/stdlib")


def prepare_pushcm(site: Path, hosts: Hosts, reuse: bool) -> Commands:
    write_puppet_site(site)
    write(site / "inventory.yaml", f"groups:\n  fleet:\n    hosts: [{', '.join(hosts.names)}]\n")
    options = ["all", "--site", str(site), "--ssh-config", hosts.ssh_config]
    options += [] if reuse else ["--no-reuse"]
    return Commands([*pushcm_command(), "apply", *options], [*pushcm_command(), "plan", *options])


PUSH_PUPPET = """\
tar -cf site.tar manifests modules/fleet \\
    modules/stdlib/lib/puppet/type/file_line.rb modules/stdlib/lib/puppet/provider/file_line
for host in {hosts}; do
    ssh -F {ssh_config} "$host" "mkdir -p /var/tmp/site && cd /var/tmp/site && tar -x &&
        puppet apply --modulepath /var/tmp/site/modules $* manifests" <site.tar &
    pushes="$pushes $!"
done
for push in $pushes; do wait "$push" || status=1; done
exit "${{status:-0}}"
"""


def prepare_puppet(site: Path, hosts: Hosts) -> Commands:
    write_puppet_site(site)
    script = PUSH_PUPPET.format(hosts=" ".join(hosts.names), ssh_config=hosts.ssh_config)
    write(site / "push.sh", script)
    return Commands(["sh", "push.sh"], ["sh", "push.sh", "--noop", "--show_diff"])


def puppet_version() -> str:
    root = build_image("puppet") / "root"
    query = ["dpkg-query", f"--admindir={root}/var/lib/dpkg", "--show", "puppet-agent"]
    return " ".join(run(*query).split())
