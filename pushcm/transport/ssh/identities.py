"""The user's keys and certificates, each read once, in the order that ssh offers them."""

from __future__ import annotations

import asyncio
import copy
import os
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial

import asyncssh
from asyncssh import SSHCertificate, SSHKey, SSHKeyPair

from pushcm.transport.secrets import Deadline, Secrets
from pushcm.transport.ssh.config import Settings

PASSPHRASE_TRIES = 3


class _FileKeyPair(SSHKeyPair):
    """Offers a public key, and needs the private one only if a host accepts the offer."""

    def __init__(self, public: SSHKey, unlock: Callable[[], Awaitable[SSHKey | None]]) -> None:
        name, signatures = public.algorithm, public.sig_algorithms
        super().__init__(name, name, signatures, signatures, public.public_data, None)
        self._unlock = unlock

    async def sign_async(self, data: bytes) -> bytes:
        private = await self._unlock()
        if private is None:
            raise ValueError("no private key")  # asyncssh then goes on to the next
        return private.sign(data, self.sig_algorithm)


class Identities:
    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._public: dict[str, SSHKey | None] = {}
        self._private: dict[str, SSHKey | None] = {}
        self._certificates: dict[str, Sequence[SSHCertificate]] = {}
        self._unlocking = asyncio.Lock()
        #: Why a key file is of no use, by its path.
        self.problems: dict[str, str] = {}

    async def offers(
        self, settings: Settings, in_agent: Sequence[SSHKeyPair], deadline: Deadline
    ) -> list[SSHKeyPair]:
        """Configured keys that the agent holds, then its others, then those only in files."""
        paths = settings.paths("identityfile")
        files = {key.public_data: (key, path) for path in paths if (key := self._public_key(path))}
        named = settings.paths("certificatefile") or [f"{path}-cert.pub" for path in paths]
        certificates = [each for path in named for each in self._read_certificates(path)]
        wanted = {*files, *(certificate.public_data for certificate in certificates)}
        pairs = [pair for pair in in_agent if pair.public_data in wanted]
        if not settings.flag("identitiesonly"):
            pairs += [pair for pair in in_agent if pair.public_data not in wanted]
        held = {pair.public_data for pair in pairs}
        pairs += [
            _FileKeyPair(key, partial(self._private_key, path, deadline))
            for data, (key, path) in files.items()
            if data not in held
        ]
        return [offer for pair in pairs for offer in (*_certified(pair, certificates), pair)]

    async def last_offers(self, settings: Settings, deadline: Deadline) -> list[SSHKeyPair]:
        """Keys in the old encrypted formats, which show no public half without the passphrase."""
        paths = settings.paths("identityfile")
        opaque = [path for path in paths if os.path.exists(path) and not self._public_key(path)]
        keys = [await self._private_key(path, deadline) for path in opaque]
        return list(asyncssh.load_keypairs([key for key in keys if key]))

    def _public_key(self, path: str) -> SSHKey | None:
        if path not in self._public:
            self._public[path] = None
            for candidate in (f"{path}.pub", path):
                with suppress(OSError, ValueError):
                    self._public[path] = asyncssh.read_public_key(candidate)
                    break
        return self._public[path]

    def _read_certificates(self, path: str) -> Sequence[SSHCertificate]:
        if path not in self._certificates:
            self._certificates[path] = []
            with suppress(OSError, ValueError):
                self._certificates[path] = asyncssh.read_certificate_list(path)
        return self._certificates[path]

    async def _private_key(self, path: str, deadline: Deadline) -> SSHKey | None:
        with deadline.paused():
            async with self._unlocking:
                if path not in self._private:
                    self._private[path] = await self._unlock(path, deadline)
        return self._private[path]

    async def _unlock(self, path: str, deadline: Deadline) -> SSHKey | None:
        passphrase = None
        for tries_left in range(PASSPHRASE_TRIES, -1, -1):
            try:
                # Proving an RSA key sound costs a quarter of a second, and ssh does not do it.
                return asyncssh.read_private_key(
                    path, passphrase, unsafe_skip_rsa_key_validation=True
                )
            except (OSError, ValueError) as problem:
                if passphrase is None and not str(problem).startswith("Passphrase"):
                    self.problems[path] = f"cannot be read ({problem})"
                    return None
            prompt = f"Passphrase for {path}: "
            if not tries_left or not (
                passphrase := await self._secrets.answer(prompt, deadline, reuse=False)
            ):
                break
        self.problems[path] = (
            "was not unlocked by the passphrase"
            if passphrase
            else "is encrypted: add it to ssh-agent, or run at a terminal to be asked"
        )
        return None


def _certified(pair: SSHKeyPair, certificates: list[SSHCertificate]) -> list[SSHKeyPair]:
    pairs = []
    for certificate in certificates:
        if certificate.key.public_data == pair.public_data:
            pairs.append(copy.copy(pair))
            pairs[-1].set_certificate(certificate)
    return pairs
