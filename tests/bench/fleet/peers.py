"""The workload for Ansible and for pyinfra, and the floor, which does no work at all."""

import json
from pathlib import Path
from typing import Any

from tests.bench.fleet.hosts import Hosts
from tests.bench.fleet.tool import Commands, site_packages, venv, write
from tests.bench.fleet.workload import (
    CREATES,
    DIRECTORIES,
    FILES,
    GROUPS,
    JINJA,
    LINES,
    LINES_FILE,
    LINKS,
    PACKAGES,
    SHELL,
    UNLESS,
    USERS,
)


def prepare_ansible(site: Path, hosts: Hosts, mitogen: bool) -> Commands:
    def task(module: str, items: list[Any], *keys: str, **arguments: object) -> dict[str, Any]:
        from_item = {key: "{{ item." + key + " }}" for key in keys}
        return {module: from_item | arguments, "loop": items}

    ownership = ("owner", "group", "mode")
    guarded = "{{ item.unless }} || { {{ item.command }} && echo changed; }"
    tasks = [
        {"apt": {"name": PACKAGES}},
        task("group", GROUPS, "name", "gid"),
        task("user", USERS, "name", "uid", "group", shell=SHELL, create_home=False),
        task("file", DIRECTORIES, "path", *ownership, state="directory"),
        task("template", FILES, *ownership, src="app.conf.j2", dest="{{ item.path }}"),
        task("file", LINKS, "path", src="{{ item.target }}", state="link", follow=False),
        task("lineinfile", LINES, path=LINES_FILE, line="{{ item }}"),
        task("shell", CREATES, "creates", cmd="{{ item.command }}"),
        task("shell", UNLESS, cmd=guarded)
        | {"register": "ran", "changed_when": "ran.stdout != ''"},
    ]
    play = {"hosts": "all", "gather_subset": ["min"], "tasks": tasks}
    write(site / "play.yml", json.dumps([play], indent=2))
    template = JINJA.replace("hostname", "ansible_facts.hostname").replace("port", "item.port")
    write(site / "app.conf.j2", template.replace("machine", "ansible_facts.machine"))
    write(site / "inventory", "\n".join(hosts.names))
    strategies = site_packages() / "ansible_mitogen/plugins/strategy"
    settings = [
        "[defaults]",
        "inventory = inventory",
        f"forks = {len(hosts.names)}",
        "interpreter_python = /usr/bin/python3",
        f"home = {site}/home",
        *([f"strategy_plugins = {strategies}", "strategy = mitogen_linear"] if mitogen else []),
        "[ssh_connection]",
        "pipelining = true",
        f"control_path_dir = {site}",
        f"ssh_args = -F {hosts.ssh_config} -o ControlMaster=auto -o ControlPersist=60s",
    ]
    write(site / "ansible.cfg", "\n".join(settings))
    # Ansible's apt module would install this itself, inside the timed run.
    hosts.run_on_each("apt-get", "install", "--yes", "python3-apt")
    apply = [str(venv() / "ansible-playbook"), "play.yml"]
    return Commands(apply, [*apply, "--check", "--diff"])


PYINFRA_DEPLOY = f"""
from pyinfra import host
from pyinfra.facts.files import File
from pyinfra.facts.server import Arch, Command, Hostname
from pyinfra.operations import apt, files, server

facts = dict(hostname=host.get_fact(Hostname), machine=host.get_fact(Arch))
apt.packages(packages={PACKAGES})
for g in {GROUPS}:
    server.group(g["name"], gid=g["gid"])
for u in {USERS}:
    server.user(u["name"], uid=u["uid"], group=u["group"], shell={SHELL!r}, ensure_home=False)
for d in {DIRECTORIES}:
    files.directory(d["path"], user=d["owner"], group=d["group"], mode=d["mode"][1:])
for f in {FILES}:
    files.template("app.conf.j2", f["path"], user=f["owner"], group=f["group"],
                   mode=f["mode"][1:], create_remote_dir=False, port=f["port"], **facts)
for link in {LINKS}:
    files.link(link["path"], target=link["target"], create_remote_dir=False)
for line in {LINES}:
    files.line({LINES_FILE!r}, line)
for c in {CREATES}:
    if not host.get_fact(File, c["creates"]):
        server.shell(c["command"])
for c in {UNLESS}:
    if host.get_fact(Command, c["unless"] + " || echo needed"):
        server.shell(c["command"])
"""


def prepare_pyinfra(site: Path, hosts: Hosts) -> Commands:
    data = {
        "ssh_config_file": hosts.ssh_config,
        "ssh_allow_agent": False,
        "ssh_look_for_keys": False,
    }
    write(site / "inventory.py", f"fleet = {[(host, data) for host in hosts.names]}\n")
    write(site / "deploy.py", PYINFRA_DEPLOY)
    write(site / "app.conf.j2", JINJA)
    command = [
        str(venv() / "pyinfra"),
        "inventory.py",
        "deploy.py",
        f"--parallel={len(hosts.names)}",
    ]
    return Commands([*command, "--yes"], [*command, "--dry", "--diff"])


FLOOR = r"""
import asyncio, shlex, sys
import asyncssh

ECHO = "import sys\nfor line in sys.stdin: print(line, end='', flush=True)"

async def visit(host):
    async with asyncssh.connect(host, config=[sys.argv[1]], agent_path=None) as connection:
        python = await connection.create_process(f"python3 -I -S -c {shlex.quote(ECHO)}")
        for message in ("facts\n", "catalog\n"):
            python.stdin.write(message)
            assert await python.stdout.readline() == message
        python.stdin.write_eof()
        await python.wait(check=True)

async def main():
    await asyncio.gather(*map(visit, sys.argv[2:]))

asyncio.run(main())
"""


def prepare_floor(site: Path, hosts: Hosts) -> Commands:
    write(site / "floor.py", FLOOR)
    command = [str(venv() / "python"), "-W", "ignore", "floor.py", hosts.ssh_config, *hosts.names]
    return Commands(command, command)
