import shutil
from itertools import count

import pytest


@pytest.fixture(scope="session")
def lab(make_lab):
    """Shared by these tests, so each puts back what it changes, or changes a user of its own."""
    return make_lab(3)


@pytest.fixture
def configure(lab, tmp_path):
    """Writes an SSH configuration: the given lines, which win, and then the lab's own."""
    numbers = count()

    def write(lines="", key=lab.key):
        shutil.copy(lab.known_hosts, tmp_path / "known")
        hosts = "".join(f"Host {host.name}\n HostName {host.address}\n" for host in lab.hosts())
        path = tmp_path / f"config{next(numbers)}"
        path.write_text(
            f"{lines}\n{hosts}Host *\n User root\n IdentityFile {key}\n IdentityAgent none\n"
            f" UserKnownHostsFile {tmp_path}/known\n"
        )
        return path

    return write


@pytest.fixture
def add_user(lab):
    """Makes a user with the lab's key and the password `secret`, and returns the name."""

    def add(name, shell="/bin/sh", sudoers="", hosts=("host1",)):
        for host in map(lab.host, hosts):
            host.run(
                f"useradd -m -s {shell} {name}; echo {name}:secret | chpasswd -c SHA256;"
                f"cp -r /root/.ssh /home/{name}; chown -R {name} /home/{name}"
            )
            if sudoers:
                host.write(f"/etc/sudoers.d/{name}", sudoers.replace("USER", name) + "\n", 0o440)
        return name

    return add
