"""The kernel, the user, the clock and the SSH host keys."""

from __future__ import annotations

import binascii
import grp
import hashlib
import os
import pwd
import re
import time

from pushcm.applier.facts.reading import present, read

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SSH_FOLDERS = ("/etc/ssh", "/usr/local/etc/ssh", "/etc", "/usr/local/etc", "/etc/opt/ssh")
#: Each kind of key with its number in an SSHFP record.
_SSH_KEYS = {"rsa": 1, "dsa": 2, "ecdsa": 3, "ed25519": 4}


def kernel() -> dict[str, Any]:
    name, _, release, _, _ = os.uname()
    numbers = re.match(r"\d+(\.\d+)*", release)
    version = numbers.group() if numbers else release
    return {
        "kernel": name,
        "kernelrelease": release,
        "kernelversion": version,
        "kernelmajversion": ".".join(version.split(".")[:2]),
        "fips_enabled": read("/proc/sys/crypto/fips_enabled") == "1",
        "path": os.environ.get("PATH", ""),
    }


def identity() -> dict[str, Any]:
    uid, gid = os.geteuid(), os.getegid()
    try:
        user, group = pwd.getpwuid(uid).pw_name, grp.getgrgid(gid).gr_name
    except KeyError:
        user, group = str(uid), str(gid)
    return {
        "identity": {"gid": gid, "group": group, "privileged": uid == 0, "uid": uid, "user": user}
    }


def clock() -> dict[str, Any]:
    loads = zip(("1m", "5m", "15m"), os.getloadavg())
    up = read("/proc/uptime")
    return present(
        {
            "timezone": time.strftime("%Z"),
            "load_averages": {period: round(load, 2) for period, load in loads},
            "system_uptime": up and uptime(int(float(up.split()[0]))),
        }
    )


def uptime(seconds: int) -> dict[str, Any]:
    days, hours = seconds // 86400, seconds // 3600
    text = f"{days} day{'s' * (days > 1)}" if days else f"{hours}:{seconds // 60 % 60:02} hours"
    return {"days": days, "hours": hours, "seconds": seconds, "uptime": text}


def ssh_keys() -> dict[str, Any]:
    keys = {}
    for kind, number in _SSH_KEYS.items():
        files = (read(f"{folder}/ssh_host_{kind}_key.pub").split() for folder in _SSH_FOLDERS)
        words = next((words for words in files if len(words) > 1), None)
        if words:
            blob = binascii.a2b_base64(words[1])
            fingerprints = {
                "sha1": f"SSHFP {number} 1 {hashlib.sha1(blob).hexdigest()}",
                "sha256": f"SSHFP {number} 2 {hashlib.sha256(blob).hexdigest()}",
            }
            keys[kind] = {"fingerprints": fingerprints, "key": words[1], "type": words[0]}
    return present({"ssh": keys})
