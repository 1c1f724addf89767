import shutil
import subprocess
import time

import pytest

from pushcm.transport import Endpoint
from tests.lab.machine import make_key, run, wait_until
from tests.support.probe import Typist, code_of, visit, visit_all

NAMES = ["host1", "host2", "host3"]
ALL = [Endpoint(name) for name in NAMES]


@pytest.fixture
def encrypted(lab, tmp_path):
    path = shutil.copy(lab.key, tmp_path / "encrypted")
    run("ssh-keygen", "-p", "-a", "1", "-N", "open sesame", "-f", path)
    return path


@pytest.fixture
def agent(tmp_path, monkeypatch):
    socket = tmp_path / "agent"
    with subprocess.Popen(["ssh-agent", "-D", "-a", socket], stdout=subprocess.DEVNULL) as process:
        wait_until(socket.exists, "the agent")
        monkeypatch.setenv("SSH_AUTH_SOCK", str(socket))
        yield lambda key: run("ssh-add", key)
        process.terminate()


def test_a_passphrase_is_asked_for_once_for_all_hosts(configure, encrypted):
    config, typist = configure(key=encrypted), Typist("a slip", "open sesame")
    assert visit_all(ALL, ssh_config=config, ask=typist) == NAMES
    assert typist.prompts == [f"Passphrase for {encrypted}: "] * 2
    assert f"{encrypted} is encrypted" in str(visit(ALL[0], ssh_config=config))


def test_a_key_that_no_host_wants_is_not_unlocked(configure, tmp_path):
    run("ssh-keygen", "-t", "ed25519", "-a", "1", "-N", "unasked", "-f", tmp_path / "other")
    typist = Typist()
    assert (
        visit(ALL[0], ssh_config=configure(f"IdentityFile {tmp_path}/other"), ask=typist) == "host1"
    )
    assert typist.prompts == []


def test_typing_slowly_is_no_timeout(configure, encrypted):
    def slowly(prompt):
        time.sleep(3.1)
        return "open sesame"

    config = configure(key=encrypted)
    assert visit_all(ALL[:2], ssh_config=config, ask=slowly, connect_timeout=3) == NAMES[:2]


def test_an_encrypted_rsa_key_in_the_old_format(lab, add_user, configure, tmp_path):
    key = tmp_path / "rsa"
    run("ssh-keygen", "-t", "rsa", "-b", "2048", "-m", "PEM", "-N", "open sesame", "-f", key)
    lab.host("host1").write(
        f"/home/{add_user('pem')}/.ssh/authorized_keys", (tmp_path / "rsa.pub").read_text()
    )
    config = configure("User pem", key=key)
    assert visit(ALL[0], ssh_config=config, ask=Typist("open sesame")) == "host1"
    (tmp_path / "rsa.pub").unlink()
    assert visit(ALL[0], ssh_config=config, ask=Typist("open sesame")) == "host1"


def test_the_agent_is_used_with_configured_keys_first(lab, configure, agent, encrypted, tmp_path):
    agent(lab.key)
    through_agent = "IdentityAgent SSH_AUTH_SOCK\n"
    assert visit_all(ALL, ssh_config=configure(through_agent, key="none")) == NAMES
    only = configure(through_agent + "IdentitiesOnly yes", key="none")
    assert code_of(visit(ALL[0], ssh_config=only)) == "login-refused"
    run("ssh-add", "-D")
    for number in range(7):  # more than sshd's MaxAuthTries
        make_key(tmp_path / f"decoy{number}")
        agent(tmp_path / f"decoy{number}")
    agent(lab.key)
    forwarding = configure(through_agent + "ForwardAgent yes", key=encrypted)
    assert (
        visit(ALL[0], "answer = len(os.popen('ssh-add -l').readlines())", ssh_config=forwarding)
        == 8
    )
    assert visit(ALL[0], ssh_config=configure("IdentityAgent /absent")) == "host1"


def test_user_certificates_from_a_file_and_with_the_agent(
    lab, add_user, configure, agent, tmp_path
):
    authority, key = make_key(tmp_path / "ca"), tmp_path / "user"
    make_key(key)
    agent(key)
    run("ssh-keygen", "-s", tmp_path / "ca", "-I", "x", "-n", add_user("certified"), f"{key}.pub")
    lab.host("host1").write("/home/certified/.ssh/authorized_keys", f"cert-authority {authority}")
    assert visit(ALL[0], ssh_config=configure("User certified", key=key)) == "host1"
    lines = f"User certified\nIdentityAgent SSH_AUTH_SOCK\nCertificateFile {key}-cert.pub"
    assert visit(ALL[0], ssh_config=configure(lines, key="none")) == "host1"


def test_a_password_is_asked_for_once_and_tried_once(lab, configure):
    config, typist = configure("User typist", key="none"), Typist("typist")
    assert visit_all(ALL, ssh_config=config, ask=typist) == NAMES
    assert typist.prompts == ["SSH password for typist: "]
    assert "only at a terminal" in str(visit(ALL[0], ssh_config=config))
    assert "password was refused" in str(visit(ALL[2], ssh_config=config, ask=Typist("wrong")))
    assert lab.host("host3").run("grep -c 'Failed password' /run/sshd.log") == "1\n"


def test_keyboard_interactive_logins(lab, configure):
    options = "-o KbdInteractiveAuthentication=yes -o PasswordAuthentication=no -o PidFile=none"
    lab.host("host2").run(f"/usr/sbin/sshd -p 2201 {options}")
    config, typist = configure("User typist\nPort 2201", key="none"), Typist("typist")
    assert visit_all([ALL[1]] * 2, ssh_config=config, ask=typist) == ["host2"] * 2
    assert len(typist.prompts) == 1
