"""A compile that runs away or dies fails its own host, and says where."""

import os
import shutil
import signal

import pytest

from tests.lab.machine import wait_until
from tests.support.commands import FACTS, hosts_of, outcome_of, resources_of, started_pushcm
from tests.support.site_files import write_site

ENDLESS = "1000000.each |$a| { 1000000.each |$b| { $b } }"
RUNAWAYS = {
    "range": ("Array(Integer[0, 10000000000])", "limit of 1,000,000 numbers"),
    "backtracking": ("$facts['motto'] =~ /^(a+)+$/ and fail()", "limit of 1 seconds"),
    "loops": (ENDLESS, "limit of 1 seconds"),
    "doubling": ('64.reduce("x") |$text, $n| { "${text}${text}" }', "more memory than"),
    "jinja": ("inline_jinja('{{ \"x\" * 10**10 }}')", "more memory than"),
    "sharing": ("notify { 'a': message => 64.reduce([]) |$a, $n| { [$a, $a] } }", "limit"),
}
RUBY_RUNAWAYS = {
    "ruby": ("inline_template('<%= \"x\" * 10**10 %>')", "memory"),
    "ruby-range": ("inline_template('<%= (0..10**10).to_a.size %>')", "memory"),
}


@pytest.mark.parametrize("workers", [1, 2])
def test_a_runaway_is_stopped_at_its_line_and_the_next_host_compiles(tmp_path, workers):
    cases = RUNAWAYS if workers == 1 else RUBY_RUNAWAYS
    if cases is RUBY_RUNAWAYS and not shutil.which("ruby"):
        pytest.skip("needs Ruby")
    nodes = [f"node '{name}' {{ $x = {code} }}" for name, (code, _) in cases.items()]
    early = "Integer[0, 10000000000].map |$n| { if $n > 1 { break() } String($n) }"
    files = {
        "manifests/site.pp": "\n".join([*nodes, f"node default {{ notify {{ {early}: }} }}"]),
        "pushcm.yaml": "compile_timeout: 1\ncompile_memory: 200",
        "facts.yaml": f"motto: {'a' * 60}!",
    }
    write_site(tmp_path, files)
    options = ("--site", tmp_path, "--facts", tmp_path / "facts.yaml", "--workers", workers)
    hosts = hosts_of("compile", ",".join([*cases, "well"]), *options, status=1)
    for line, (name, (_, cause)) in enumerate(cases.items(), 1):
        assert cause in hosts[name]["error"]
        assert f"site.pp:{line}" in hosts[name]["error"] or name == "sharing"
    assert list(resources_of(hosts["well"], "Notify")) == ["0", "1"]


def test_a_worker_that_dies_takes_no_other_host_with_it(tmp_path):
    files = {
        "manifests/site.pp": f"""
            node 'once' {{ generate('{tmp_path}/kill', '{tmp_path}/killed') }}
            node 'always' {{ generate('{tmp_path}/kill', '/') }}
            node default {{ }}""",
        "kill": '#!/bin/sh\n[ -f "$1" ] && exit\n[ -d "$1" ] || touch "$1"\nkill -9 $PPID',
    }
    write_site(tmp_path, files)
    options = ("--site", tmp_path, "--facts", FACTS, "--workers", 2)
    hosts = hosts_of("compile", "once,always,web[1:6]", *options, status=1)
    assert [name for name, host in hosts.items() if "error" in host] == ["always"]
    assert "died, twice (Killed)" in hosts["always"]["error"]
    assert (tmp_path / "killed").exists()


@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_ends_a_long_compile(tmp_path, workers):
    write_site(tmp_path, {"pushcm.yaml": "compile_timeout: 1h", "mark": "#!/bin/sh\ntouch begun"})
    code = f"generate('{tmp_path}/mark') {ENDLESS}"
    options = ("--site", tmp_path, "--facts", FACTS, "--workers", workers, "--execute", code)
    with started_pushcm("compile", "web[1:3]", *options) as running:
        wait_until((tmp_path / "begun").exists, "the compile")
        os.killpg(running.pid, signal.SIGINT)
        outcome_of(running, 130)
