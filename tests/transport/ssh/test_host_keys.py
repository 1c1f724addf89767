import subprocess

import pytest

from pushcm.transport import Endpoint, Unreachable
from tests.lab.machine import make_key, run
from tests.support.probe import Typist, code_of, visit, visit_all

HOST = Endpoint("host1")


def key_of(lab, name):
    return lab.host(name).run("cat /etc/ssh/ssh_host_ed25519_key.pub").strip()


@pytest.mark.parametrize(
    ("mode", "unknown", "changed"),
    [
        ("yes", "host-key-unknown", "host-key-changed"),
        ("ask", "host-key-unknown", "host-key-changed"),
        ("accept-new", "host1", "host-key-changed"),
        ("no", "host1", "host1"),
    ],
)
def test_every_mode_is_obeyed_and_the_file_only_grows(
    lab, configure, tmp_path, mode, unknown, changed
):
    config, known = (
        configure(f"StrictHostKeyChecking {mode}\nHashKnownHosts yes"),
        tmp_path / "known",
    )
    logins = "grep -c Accepted /run/sshd.log || :"
    before = lab.host("host1").run(logins)
    wrong = f"{lab.host('host1').address} {key_of(lab, 'host2')}\n".encode()
    known.write_bytes(wrong)
    outcome = visit(HOST, ssh_config=config)
    assert (code_of(outcome), known.read_bytes()) == (changed, wrong)
    if changed != "host1":
        assert isinstance(outcome, Unreachable)
        assert f"ssh-keygen -f {known} -R" in str(outcome)
        assert lab.host("host1").run(logins) == before

    mess = b"# mine\r\nmalformed\n@odd a b\n|1|x|y ssh-ed25519 AAAA\n\xff no newline"
    known.write_bytes(mess)
    assert list(map(code_of, visit_all([HOST, HOST], ssh_config=config))) == [unknown] * 2
    if unknown == "host1":
        assert known.read_bytes().startswith(mess + b"\n|1|")
        assert known.read_bytes().count(b"\n") == mess.count(b"\n") + 2
        strict = ["ssh", "-F", config, "-o", "StrictHostKeyChecking=yes", "host1", "true"]
        assert subprocess.run(strict, stdin=subprocess.DEVNULL).returncode == 0
    else:
        assert known.read_bytes() == mess


def test_having_no_file_does_not_turn_checking_off(configure):
    config = configure("UserKnownHostsFile none\nStrictHostKeyChecking yes")
    assert code_of(visit(HOST, ssh_config=config)) == "host-key-unknown"


def test_a_changed_key_is_never_told_a_password(lab, configure, tmp_path):
    config, typist = configure("StrictHostKeyChecking no", key="none"), Typist("typist")
    (tmp_path / "known").write_text(f"* {key_of(lab, 'host2')}\n")
    outcome = visit(HOST._replace(user="typist"), ssh_config=config, ask=typist)
    assert (code_of(outcome), typist.prompts) == ("login-refused", [])


def test_aliases_and_revoked_keys(lab, configure, tmp_path):
    config = configure("HostKeyAlias other\nStrictHostKeyChecking accept-new")
    (tmp_path / "known").write_text(
        f"other {key_of(lab, 'host1')}\n@revoked * {key_of(lab, 'host3')}\n"
    )
    outcomes = visit_all(map(Endpoint, ["host1", "host2", "host3"]), ssh_config=config)
    assert list(map(code_of, outcomes)) == ["host1", "host-key-changed", "host-key-refused"]


def test_host_certificates_and_several_kinds_of_key(lab, configure, tmp_path):
    host, authority = lab.host("host2"), make_key(tmp_path / "ca")
    (tmp_path / "host.pub").write_text(key_of(lab, "host2"))
    run("ssh-keygen", "-s", tmp_path / "ca", "-h", "-I", "x", "-n", "signed", tmp_path / "host.pub")
    host.write("/run/host-cert.pub", (tmp_path / "host-cert.pub").read_text())
    host.run(
        "ssh-keygen -q -t ecdsa -N '' -f /run/ecdsa;"
        "/usr/sbin/sshd -p 2200 -h /run/ecdsa -o HostCertificate=/run/host-cert.pub -o PidFile=none"
    )

    def outcome(alias, known):
        config = configure(f"HostKeyAlias {alias}")
        (tmp_path / "known").write_text(known)
        return code_of(visit(Endpoint("host2", port=2200), ssh_config=config))

    trusted = f"@cert-authority * {authority}\n"
    assert outcome("signed", trusted) == "host2"
    assert outcome("unsigned", trusted) == "host-key-unknown"
    assert outcome("unsigned", f"{trusted}unsigned {key_of(lab, 'host2')}") == "host2"
    assert outcome("signed", f"@cert-authority * {key_of(lab, 'host1')}") == "host-key-unknown"
    assert outcome("signed", f"{trusted}@revoked * {authority}") == "host-key-refused"
    assert outcome("old", f"old {host.run('cat /run/ecdsa.pub')}") == "host2"
