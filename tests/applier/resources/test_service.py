"""What service leaves on a host is in tests/states. This is about what it costs."""

import subprocess
import sys

LOGGING_SYSTEMCTL = '#!/bin/sh\necho "$1" >> /run/calls\nexec /usr/bin/systemctl "$@"\n'
UNIT = "[Service]\nExecStart=/bin/sleep 999\n[Install]\nWantedBy=multi-user.target\n"


def test_one_query_serves_a_catalog_that_changes_nothing(make_lab, tmp_path):
    lab = make_lab(systemd=True)
    host = lab.host("host1")
    for name in "abc":
        host.write(f"/etc/systemd/system/{name}.service", UNIT)
    host.run("systemctl enable --now a b c")
    host.write("/usr/local/bin/systemctl", LOGGING_SYSTEMCTL, 0o755)
    code = "service { [a, b, c]: ensure => running, enable => true; absent: ensure => stopped }"
    program = [sys.executable, "-c", "from pushcm.cli import main; main()", "apply", "host1"]
    options = ["--site", tmp_path, "--ssh-config", lab.ssh_config, "--detailed-exitcodes"]
    subprocess.run([*program, *options, "--execute", code], check=True, timeout=120)
    assert host.run("cat /run/calls").split() == ["show"]
    lab.down()
