"""The repository's own site, on real hosts with systemd, by a user with sudo."""

import shutil

import pytest

from tests.support.commands import REPOSITORY, hosts_of, run_pushcm, statuses

NAMES = {"host1": "lb1", "host2": "web1", "host3": "web2", "host4": "web3"}
STATE = "find /etc /srv /usr/sbin /var/lib /var/cache -printf '%p %C@\\n' | sha256sum"
FETCH = """python3 -c '
import time, urllib.request
time.sleep(0.5)
for _ in range(6): print(urllib.request.urlopen("http://127.0.0.1:%d").read().decode(), end="")
' | sort -u"""


@pytest.fixture
def lab(make_lab):
    started = make_lab(hosts=4, systemd=True)
    yield started
    started.down()


def test_plan_apply_and_apply_again(lab, tmp_path):
    for part in ("inventory", "modules"):
        shutil.copytree(REPOSITORY / part, tmp_path / part)
    config = lab.ssh_config.read_text()
    for host, name in NAMES.items():
        config = config.replace(f"Host {host}\n", f"Host {name}\n")
    (tmp_path / "ssh_config").write_text(config)
    options = ["--ssh-config", "ssh_config", "--user", "deploy", "--sudo", "--detailed-exitcodes"]
    lb, web3 = lab.host("host1"), lab.host("host4")

    web3.run("sudo -u deploy sudo true")  # sudo's own first traces are not the plan's doing
    before = web3.run(STATE)
    plan = hosts_of("plan", "web3", *options, cwd=tmp_path, status=2)["web3"]
    assert statuses(plan)["Package[nginx-light]"] == "changed"
    assert web3.run(STATE) == before

    # The balancer collects from hosts that are no targets, and changes only itself.
    assert list(hosts_of("apply", "lb", *options, cwd=tmp_path, status=2)) == ["lb1"]
    assert f"server web3 {web3.address}:8080" in lb.run("cat /etc/haproxy/haproxy.cfg")
    assert web3.run(STATE) == before

    hosts_of("apply", "web", *options, cwd=tmp_path, status=2)
    cores = web3.run("getconf _NPROCESSORS_ONLN").strip()
    assert f"worker_processes {cores};" in web3.run("cat /etc/nginx/nginx.conf")
    assert web3.run(FETCH % 8080) == "web3 in lisbon\n"
    lb.run("systemctl restart haproxy")  # so as not to wait for its health checks
    assert lb.run(FETCH % 80) == "web1 in dublin\nweb2 in dublin\nweb3 in lisbon\n"

    again = run_pushcm("apply", "all", *options, cwd=tmp_path)
    assert again.stdout.endswith("Apply to 4 hosts: 4 unchanged.\n")

    inventory = tmp_path / "inventory/fleet.yaml"
    inventory.write_text(inventory.read_text().replace("8080", "8081"))
    moved = hosts_of("apply", "web3", *options, cwd=tmp_path, status=2)["web3"]
    service = next(each for each in moved["resources"] if each["ref"] == "Service[nginx]")
    assert [change["property"] for change in service["changes"]] == ["refresh"]
    assert web3.run(FETCH % 8081) == "web3 in lisbon\n"
