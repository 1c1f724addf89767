"""The work that every tool is given: 100 resources a host, and the state that they must leave."""

import platform
from typing import Any

ROOT = "/srv/fleet"
PACKAGES = ["cron", "git", "procps"]
GROUPS = [{"name": f"team{n}", "gid": 2000 + n} for n in range(4)]
USERS = [{"name": f"app{n}", "uid": 3000 + n, "group": f"team{n % 4}"} for n in range(5)]
SHELL = "/usr/sbin/nologin"
DIRECTORIES = [{"path": ROOT, "owner": "root", "group": "root", "mode": "0755"}] + [
    {"path": f"{ROOT}/d{n}", "owner": f"app{n % 5}", "group": f"team{n % 4}", "mode": "0750"}
    for n in range(14)
]
FILES: list[dict[str, Any]] = [
    {
        "path": f"{ROOT}/d{n % 14}/f{n}.conf",
        "owner": f"app{n % 5}",
        "group": f"team{n % 4}",
        "mode": "0640",
        "port": 8000 + n,
    }
    for n in range(50)
]
LINKS = [{"path": f"{ROOT}/link{n}", "target": FILES[n]["path"]} for n in range(13)]
LINES_FILE = "/etc/security/limits.conf"
LINES = [f"app{n} soft nofile 4096" for n in range(5)]
# Each command appends, so one that runs twice shows in the end state.
MARKS = [f"{ROOT}/ran{n}" for n in range(5)]
CREATES = [{"command": f"echo ran >>{mark}", "creates": mark} for mark in MARKS[:3]]
UNLESS = [{"command": f"echo ran >>{mark}", "unless": f"grep -qs ran {mark}"} for mark in MARKS[3:]]
DRIFTED = [file["path"] for file in FILES[:5]]

EPP = """\
# <%= $facts['networking']['hostname'] %> on <%= $facts['os']['hardware'] %>
<% Integer[0, 19].each |$n| { -%>
worker<%= $n %> = <%= $facts['networking']['hostname'] %>:<%= $port + $n %>
<% } -%>
"""
JINJA = """\
# {{ hostname }} on {{ machine }}
{% for n in range(20) -%}
worker{{ n }} = {{ hostname }}:{{ port + n }}
{% endfor -%}
"""

SNAPSHOT = f"""
import grp, json, os, pathlib, pwd
state = {{}}
root = pathlib.Path({ROOT!r})
for path in [root, *root.rglob("*")] if root.exists() else []:
    if path.is_symlink():
        state[str(path)] = os.readlink(path)
    else:
        mode = "%04o" % (path.stat().st_mode & 0o7777)
        text = None if path.is_dir() else path.read_text()
        state[str(path)] = [path.owner(), path.group(), mode, text]
for group in grp.getgrall():
    if group.gr_name.startswith("team"):
        state[group.gr_name] = group.gr_gid
for user in pwd.getpwall():
    if user.pw_name.startswith("app"):
        state[user.pw_name] = [user.pw_uid, grp.getgrgid(user.pw_gid).gr_name, user.pw_shell]
lines = pathlib.Path({LINES_FILE!r}).read_text().splitlines()
state["lines"] = [line for line in lines if line.startswith("app")]
print(json.dumps(state))
"""


def expected_state(host: str, drifted: bool) -> dict[Any, Any]:
    """What SNAPSHOT must print, worked out without any of the tools."""
    state: dict[Any, Any] = {"lines": LINES}
    state |= {group["name"]: group["gid"] for group in GROUPS}
    state |= {user["name"]: [user["uid"], user["group"], SHELL] for user in USERS}
    state |= {d["path"]: [d["owner"], d["group"], d["mode"], None] for d in DIRECTORIES}
    state |= {link["path"]: link["target"] for link in LINKS}
    state |= {mark: ["root", "root", "0644", "ran\n"] for mark in MARKS}
    for file in FILES:
        text = f"# {host} on {platform.machine()}\n"
        text += "".join(f"worker{n} = {host}:{file['port'] + n}\n" for n in range(20))
        text += "drift\n" if drifted and file["path"] in DRIFTED else ""
        state[file["path"]] = [file["owner"], file["group"], file["mode"], text]
    return state
