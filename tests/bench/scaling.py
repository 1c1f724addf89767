"""Compiles inputs of a usual size, and of 10 and 100 times that: `python -m tests.bench.scaling`.

It reports the processor time and peak memory of `pushcm compile`, start-up included. Then it does
the same for inputs that are past a limit. Name rows to run only those.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.commands import FACTS, PUSHCM
from tests.support.site_files import write_site


def lines(count, line):
    return "".join(line.replace("#", str(number)) + "\n" for number in range(count))


def manifest(code):
    return {"manifests/site.pp": code}


def data(text):
    return manifest("notify { String(lookup('key0')): }") | {
        "hiera.yaml": "version: 5",
        "data/common.yaml": text,
    }


def template(name, text):
    return manifest(f"$x = 1 file {{ '/a': content => {name}('m/a.{name}') }}") | {
        f"modules/m/templates/a.{name}": text
    }


#: The usual size, and the site for any size.
GROWING = {
    "manifest": (200, lambda n: manifest(lines(n, "file { '/srv/#': content => 'text #' }"))),
    "chain": (
        500,
        lambda n: manifest(
            "define link($n) { notify { $title: require => Link[String($n + 1)] } }"
            f"{n}.each |$n| {{ link {{ String($n): n => $n }} }} link {{ '{n}': n => -1 }}"
        ),
    ),
    "collector": (
        500,
        lambda n: manifest(f'{n}.each |$n| {{ @user {{ "u$n": tag => a }} }} User <| tag == a |>'),
    ),
    "range": (5000, lambda n: manifest(f"$x = {n}.map |$n| {{ $n * 2 }}.filter |$n| {{ $n > 9 }}")),
    "epp": (200, lambda n: template("epp", lines(n, "setting# = <%= $x %>"))),
    "hiera": (500, lambda n: data(lines(n, "key#: {name: value #, ports: [80, 443]}"))),
    "aliases": (500, lambda n: data("a: &a {b: [1, 2, 3]}\n" + lines(n, "key#: {<<: *a}"))),
    "inventory": (
        200,
        lambda n: {"inventory.yaml": "hosts:\n" + lines(n, "  web#: {vars: {number: #}}")},
    ),
}
LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
PAST_A_LIMIT = {
    "file size": manifest("#" * (17 << 20)),
    "nesting": manifest("$x = " + "[" * 100_000),
    "yaml nesting": data("key0: " + "[" * 100_000),
    "yaml aliases": data(LAUGHS),
    "host range": {"inventory.yaml": "hosts: ['web[1:9999999999]']"},
    "integer range": manifest("Integer[0, 10000000000].each |$n| { $n }"),
    "doubling": manifest('64.reduce("x") |$text, $n| { "${text}${text}" }'),
    "backtracking": manifest(f"$x = '{'a' * 60}!' =~ /^(a+)+$/"),
    "resources": manifest("1000000.each |$n| { notify { String($n): } }"),
}


#: A child's peak memory starts at its parent's, so the parent must be small.
METER = """
import os, sys
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, ending, used = os.wait4(child, 0)
print(os.waitstatus_to_exitcode(ending), used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""


def measure(files, status):
    """Processor seconds and peak MiB."""
    with tempfile.TemporaryDirectory() as scratch:
        write_site(Path(scratch), files)
        options = ["--site", scratch, "--facts", FACTS, "--format", "json", "--workers", "1"]
        command = [sys.executable, "-Sc", METER, *PUSHCM, "compile", "web1", "--no-reuse", *options]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
    ending, seconds, memory = map(float, done.stdout.split())
    assert ending == status and "report this" not in done.stderr, done.stderr
    return seconds, memory


def main(*wanted):
    def cost(files, status=0):
        return "{:6.2f} s {:5.0f} MiB".format(*measure(files, status))

    print("an empty site:", cost(manifest("")))
    for name, (usual, site) in GROWING.items():
        if name in wanted or not wanted:
            costs = (cost(site(usual * times)) for times in (1, 10, 100))
            print(f"{name:14} {usual:5}:", *costs, sep="   ", flush=True)
    for name, files in PAST_A_LIMIT.items():
        if name in wanted or not wanted:
            print(f"{name:14} refused:", cost(files, 1), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
