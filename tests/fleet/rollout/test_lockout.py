"""Real lock-outs. Each host gets another kind in one apply, so that they wait side by side."""

import shutil
import subprocess

import pytest

from tests.support.commands import PUSHCM, statuses
from tests.support.rollouts import LabSite

SSHD = "service { 'ssh': ensure => running }"
DROP = "table inet shut { chain in { type filter hook input priority 0; policy drop; }; }"
NO_USERS = "file { '/etc/ssh/sshd_config.d/users.conf': content => \"AllowUsers nobody\\n\" }"
LIMITS = "/etc/security/limits.d/site.conf"
KEYS = "/home/deploy/.ssh/authorized_keys"

#: Each has a manifest, a script whose output must come back, and what the error must say.
LOCK_OUTS = {
    "nobody may log in": (
        f"{NO_USERS} ~> {SSHD}",
        "ls /etc/ssh/sshd_config.d",
        ["sshd", "restored File[/etc/ssh/sshd_config.d/users.conf]", "refreshed Service[ssh]"],
    ),
    "sshd cannot start": (
        f"file {{ '/etc/ssh/sshd_config': content => \"Nonsense yes\\n\" }} ~> {SSHD}",
        "cat /etc/ssh/sshd_config; systemctl is-active ssh",
        ["sshd", "restored File[/etc/ssh/sshd_config]"],
    ),
    "broken sudoers": (
        "file { '/etc/sudoers.d/lab': content => \"deploy ALL=(ALL NOPASSWD\\n\", mode => '0400' }",
        "cat /etc/sudoers.d/lab; stat -c %a /etc/sudoers.d/lab",
        ["change to sudo", "restored File[/etc/sudoers.d/lab]"],
    ),
    "no logins left": (
        f"file {{ '{LIMITS}': content => \"db - nofile 4096\ndeploy - maxlogins 0\n\" }}",
        "ls /etc/security/limits.d",
        ["change to PAM", f"restored File[{LIMITS}]"],
    ),
    "replaced key": (
        f"file {{ '{KEYS}': content => \"# none\\n\" }}",
        f"cat {KEYS}; stat -c %U {KEYS}",
        ["the login user", f"restored File[{KEYS}]"],
    ),
    "expired user and stopped sshd": (
        "user { 'deploy': expiry => '2001-01-01' } -> service { 'ssh': ensure => stopped }",
        "grep deploy /etc/shadow; systemctl is-active ssh",
        ["restored User[deploy]", "restored Service[ssh]"],
    ),
    "firewall cuts the connection": (
        f"file {{ '/etc/nftables.conf': content => \"{DROP}\\n\" }}"
        " ~> exec { 'nft -f /etc/nftables.conf': refreshonly => true }",
        "nft list ruleset; cat /etc/nftables.conf",
        ["the firewall", "restored File[/etc/nftables.conf]", "restored the firewall's rules"],
    ),
    "tagged route, amid a long run": (
        "file { '/etc/routes': content => \"ip rule add from all to 198.18.0.0/15 blackhole\\n\","
        " tag => 'pushcm_access' } ~> exec { 'sh /etc/routes': refreshonly => true }"
        " -> exec { 'sleep 16': } -> file { '/srv/later': ensure => file }",
        "ip rule; cat /etc/routes; ls /srv/later 2>&1 || true",
        ["tagged pushcm_access", "restored File[/etc/routes]", "refreshed Exec[sh /etc/routes]"],
    ),
    "killed session": (
        f"{NO_USERS} ~> {SSHD} -> exec {{ 'sh /usr/local/kill-session': }}",
        "ls /etc/ssh/sshd_config.d",
        ["sshd", "refreshed Service[ssh]"],
    ),
}
# As logind does it: all of the session's cgroup at once, whoever their parent is.
KILL_SESSION = """
for pid in $(cat /sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)/cgroup.procs); do
    [ $pid = $$ ] || kill -9 $pid
done
"""


def lend_nft(host):
    """The image has none. It brings its own libraries, as this machine may be no Debian 12."""
    nft = shutil.which("nft", path="/usr/sbin:/sbin:/usr/bin")
    linked = [
        word for word in subprocess.check_output(["ldd", nft], text=True).split() if "/" in word
    ]
    for path in [nft, *linked]:
        script = f"mkdir -p /opt/nft; cd /opt/nft; cat >{path.rpartition('/')[2]}; chmod +x *"
        with open(path, "rb") as file:
            subprocess.run(host.inside("sh", "-ec", script), stdin=file, check=True)
    wrapper = '#!/bin/sh\nexec /opt/nft/ld-* --library-path /opt/nft /opt/nft/nft "$@"\n'
    host.write("/usr/sbin/nft", wrapper, 0o755)


@pytest.fixture(scope="module")
def lab(make_lab):
    made = make_lab(len(LOCK_OUTS), systemd=True)
    yield made
    made.down()


@pytest.fixture
def site(lab, tmp_path):
    return LabSite(lab, tmp_path, user="deploy", sudo=True)


@pytest.fixture(scope="module")
def locked_out(lab, tmp_path_factory):
    site = LabSite(lab, tmp_path_factory.mktemp("site"), user="deploy", sudo=True)
    hosts = dict(zip(LOCK_OUTS, site.hosts, strict=True))
    lend_nft(hosts["firewall cuts the connection"])
    hosts["firewall cuts the connection"].write("/etc/nftables.conf", "table inet mine {}\n")
    hosts["firewall cuts the connection"].run("nft -f /etc/nftables.conf")
    hosts["tagged route, amid a long run"].write("/etc/routes", "ip rule del blackhole\n")
    hosts["killed session"].write("/usr/local/kill-session", KILL_SESSION)
    site.write("pushcm.yaml", "lockout_timeout: 8")
    site.manifest(
        "file { '/etc/motd': content => 'harmless' }\n"
        + "\n".join(
            f"node '{host.name}' {{ {LOCK_OUTS[kind][0]} }}" for kind, host in hosts.items()
        )
    )
    before = {kind: host.run(LOCK_OUTS[kind][1]) for kind, host in hosts.items()}
    results = site.json("apply", "all", status=1)
    for host in site.hosts:
        host.run("flock --timeout 60 /var/lib/pushcm/lock true")
    reached = site.json("facts", "all")
    return {
        kind: (host, results[host.name], before[kind], reached[host.name])
        for kind, host in hosts.items()
    }


@pytest.mark.parametrize("kind", LOCK_OUTS)
def test_a_lock_out_undoes_itself(locked_out, kind):
    host, result, before, facts = locked_out[kind]
    _, probe, phrases = LOCK_OUTS[kind]
    assert result["status"] == "failed"
    for phrase in ["locked out", "it can be reached again", *phrases]:
        assert phrase in result["error"]
    assert host.run(probe) == before
    assert facts["identity"]["user"] == "root"
    assert host.run("cat /etc/motd").strip() == "harmless"


def test_a_harmless_change_is_proved_and_only_that_pays_a_login(site):
    host = site.hosts[0]

    def logins():
        return int(host.run("journalctl --sync; journalctl -t sshd | grep -c Accepted || true"))

    conf = (
        f"file {{ '/etc/ssh/sshd_config.d/quiet.conf': content => \"PrintMotd no\\n\" }} ~> {SSHD}"
    )
    site.manifest(conf)
    start = logins()
    assert set(statuses(site.json("apply", "host1")["host1"]).values()) == {"changed"}
    assert logins() == start + 2
    host.run("flock --nonblock /var/lib/pushcm/lock test -e /etc/ssh/sshd_config.d/quiet.conf")
    site.manifest(conf + " file { '/home/typist/.ssh/config': content => '' }")
    assert site.json("apply", "host1")["host1"]["status"] == "changed"
    assert logins() == start + 3
    site.manifest(f"file {{ '{LIMITS}': content => \"db - nofile 4096\n\" }}")
    assert site.json("apply", "host1")["host1"]["status"] == "changed"
    assert logins() == start + 4


def test_a_new_port_has_a_way_through(site):
    site.manifest(
        f"file {{ '/etc/ssh/sshd_config.d/port.conf': content => 'Port 2222' }} ~> {SSHD}"
    )
    listens = "ss -ltn | grep -q :2222"
    moved = site.json("apply", "host2", "--new-port", 2222, "--health-check", listens)
    assert moved["host2"]["status"] == "changed"
    assert site.json("apply", "host3", "--no-lockout-guard")["host3"]["status"] == "changed"
    for host in site.hosts[1:3]:
        host.run(f"flock --nonblock /var/lib/pushcm/lock true; {listens}")


def test_the_watchdog_needs_no_controller_and_no_link(site):
    host = site.hosts[3]
    site.write("pushcm.yaml", "lockout_timeout: 2")
    site.manifest(f"{NO_USERS} ~> {SSHD} -> exec {{ 'touch /run/locked': }}")
    with subprocess.Popen([*PUSHCM, "apply", host.name, *site.connection]) as controller:
        host.run("timeout 60 sh -c 'until test -e /run/locked; do sleep 0.05; done'")
        host.cut()
        controller.kill()
    host.run("flock --timeout 60 /var/lib/pushcm/lock test ! -e /etc/ssh/sshd_config.d/users.conf")
    host.mend()
    assert site.json("facts", host.name)[host.name]["identity"]["user"] == "root"
