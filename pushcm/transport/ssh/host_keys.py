"""Whether a host's key is trusted. asyncssh knows nothing of StrictHostKeyChecking."""

from __future__ import annotations

import base64
import hmac
import os
import shlex
from contextlib import suppress
from pathlib import Path

from asyncssh import SSHKey, SSHKnownHosts

from pushcm.transport.errors import Unreachable, unreachable
from pushcm.transport.ssh.config import Settings


class KnownHosts:
    """Every known-hosts file of a run, each read once."""

    def __init__(self) -> None:
        self._files: dict[str, SSHKnownHosts] = {}

    def entries(self, path: str) -> SSHKnownHosts:
        if path not in self._files:
            self._files[path] = entries = SSHKnownHosts()
            with suppress(OSError):
                for line in Path(path).read_text("utf-8-sig", "replace").splitlines():
                    with suppress(ValueError):  # ssh too passes over a line that it cannot read
                        entries.load(line)
        return self._files[path]

    def append(self, path: str, name: str, key: SSHKey, *, hashed: bool) -> None:
        """One write in append mode, so that other programs' lines are never lost."""
        entries = self.entries(path)
        if key in entries.match(name, "", None)[0]:
            return
        algorithm, blob = key.export_public_key().decode().split()[:2]
        line = f"{_hash(name) if hashed else name} {algorithm} {blob}\n"
        entries.load(line)
        with suppress(OSError):  # as with ssh, a file that cannot be written stops nothing
            Path(path).parent.mkdir(mode=0o700, exist_ok=True)
            with open(path, "a+b") as file:
                size = os.fstat(file.fileno()).st_size
                is_cut_short = size and os.pread(file.fileno(), 1, size - 1) != b"\n"
                file.write(b"\n" * is_cut_short + line.encode())


def _hash(name: str) -> str:
    salt = os.urandom(20)
    digest = hmac.digest(salt, name.encode(), "sha1")
    return f"|1|{base64.b64encode(salt).decode()}|{base64.b64encode(digest).decode()}"


class HostKeyCheck:
    """What is known of one host's key, and the verdict on the one that it shows."""

    def __init__(self, known_hosts: KnownHosts, settings: Settings) -> None:
        self._known_hosts = known_hosts
        self._settings = settings
        self._user_files = settings.path_list("userknownhostsfile")
        alias = settings.text("hostkeyalias")
        bare = (alias or settings.hostname).lower()
        self._name = bare if alias or settings.port == 22 else f"[{bare}]:{settings.port}"
        self._recorded_in: str | None = None
        self._trusted: list[SSHKey] = []
        self.authorities: list[SSHKey] = []
        self.revoked: list[SSHKey] = []
        for path in self._user_files + settings.path_list("globalknownhostsfile"):
            # A key listed without the port is trusted, but a different one is no change.
            for name in dict.fromkeys((self._name, bare)):
                keys, authorities, revoked, *_ = known_hosts.entries(path).match(name, "", None)
                self._trusted += keys
                self.authorities += authorities
                self.revoked += revoked
                if keys and name == self._name:
                    self._recorded_in = self._recorded_in or path
        self._newly_accepted: SSHKey | None = None
        self.refusal: Unreachable | None = None
        #: A changed key was let through. As with ssh, it is told no password.
        self.is_doubtful = False

    def order(self, algorithms: list[str]) -> list[str]:
        """Asks first for the kinds of key that can be verified."""
        known = {name.decode() for key in self._trusted for name in key.sig_algorithms}
        usable = [name for name in algorithms if self.authorities or "-cert-" not in name]
        return sorted(usable, key=lambda name: "-cert-" not in name and name not in known)

    def accepts(self, key: SSHKey) -> bool:
        settings = self._settings
        mode = settings.text("stricthostkeychecking")
        is_loopback = settings.hostname in ("localhost", "127.0.0.1", "::1")
        if key in self._trusted or (
            is_loopback and settings.flag("nohostauthenticationforlocalhost")
        ):
            return True
        if self._recorded_in is None and mode in ("accept-new", "false", "no"):
            self._newly_accepted = key
        elif mode in ("false", "no"):
            self.is_doubtful = True
        else:
            self.refusal = self._refuse(key)
        return self.refusal is None

    def record(self) -> None:
        """Call once the host has proved that it holds the key."""
        if self._newly_accepted and self._user_files:
            hashed = self._settings.flag("hashknownhosts")
            self._known_hosts.append(
                self._user_files[0], self._name, self._newly_accepted, hashed=hashed
            )

    def _refuse(self, key: SSHKey) -> Unreachable:
        shown = f"{key.get_algorithm()} {key.get_fingerprint()}"
        if self._recorded_in:
            remove = shlex.join(["ssh-keygen", "-f", self._recorded_in, "-R", self._name])
            return unreachable(
                "host-key-changed",
                f"the host key of {self._name} has changed, so nothing was sent: it is now {shown}",
                f"someone may be intercepting; if the host was rebuilt, run: {remove}",
            )
        return unreachable(
            "host-key-unknown",
            f"the host key of {self._name} is unknown, so nothing was sent: it is {shown}",
            "check it and connect once with ssh to add it to known_hosts, "
            "or set `StrictHostKeyChecking accept-new` in the SSH configuration",
        )
