"""Runs on a host, with observe.sh as its argument, and prints the state as a list of lines."""

import grp
import hashlib
import json
import os
import pwd
import re
import stat
import subprocess
import sys


def name(lookup, number):
    try:
        return lookup(number)[0]
    except KeyError:
        return number


def without_headers(data):
    return re.sub(rb"(?m)^# HEADER:.*\n", b"", data)


def lines(data):
    return data.decode(errors="backslashreplace").splitlines()


def describe(path):
    info = os.lstat(path)
    owner = f"{name(pwd.getpwuid, info.st_uid)}:{name(grp.getgrgid, info.st_gid)}"
    line = f"{path} {stat.filemode(info.st_mode)} {owner}"
    if stat.S_ISLNK(info.st_mode):
        yield f"{line} -> {os.readlink(path)}"
    elif stat.S_ISREG(info.st_mode):
        with open(path, "rb") as file:
            data = without_headers(file.read())
        yield f"{line} {hashlib.sha256(data).hexdigest()[:16]}"
        if len(data) < 2000 and b"\0" not in data:
            yield from (f"{path} | {text}" for text in lines(data))
    else:
        yield line
        if stat.S_ISDIR(info.st_mode):
            for child in sorted(os.listdir(path)):
                if f"{path}/{child}" != "/srv/apt":  # the lab's package repository
                    yield from describe(f"{path}/{child}")


state = list(describe("/srv"))
seen = subprocess.run(
    ["bash", "-c", sys.argv[1]], cwd="/srv", stdout=subprocess.PIPE, stderr=subprocess.STDOUT
)
state += [f"observe.sh | {text}" for text in lines(without_headers(seen.stdout))]
json.dump(state, sys.stdout)
