"""Answers asyncssh's questions during one login."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress

import asyncssh
from asyncssh import SSHKey, SSHKeyPair

from pushcm.diagnostics import printable
from pushcm.transport.errors import Unreachable, unreachable
from pushcm.transport.secrets import Deadline, Secrets
from pushcm.transport.ssh.config import Settings
from pushcm.transport.ssh.host_keys import HostKeyCheck
from pushcm.transport.ssh.identities import Identities

MAX_QUESTIONS = 5


def agent_path(settings: Settings) -> str:
    configured = settings.options.get("identityagent", ["SSH_AUTH_SOCK"])[0]
    if configured == "SSH_AUTH_SOCK" or (configured[0] == "$" and "{" not in configured):
        return os.environ.get(configured.removeprefix("$"), "")
    return "" if configured == "none" else settings.path(configured)


class Authentication(asyncssh.SSHClient):
    def __init__(
        self,
        settings: Settings,
        host_key: HostKeyCheck,
        identities: Identities,
        secrets: Secrets,
        deadline: Deadline,
        *,
        is_jump_host: bool,
    ) -> None:
        self._settings = settings
        self._host_key = host_key
        self._identities = identities
        self._secrets = secrets
        self._deadline = deadline
        # Targets share a user's password. A jump host seldom has the same one.
        self._account = f"{settings.user}@{settings.alias}" if is_jump_host else settings.user
        self._agent: asyncssh.SSHAgentClient | None = None
        self._rounds_of_keys = 0
        self._questions = 0
        self._password_wanted = False
        self._password_tried = False
        #: Whether the server got as far as showing its key.
        self.has_begun = False

    def validate_host_public_key(self, host: str, addr: str, port: int, key: SSHKey) -> bool:
        self._begin()
        return self._host_key.accepts(key)

    def validate_host_ca_key(self, host: str, addr: str, port: int, key: SSHKey) -> bool:
        self._begin()
        return key in self._host_key.authorities

    def _begin(self) -> None:
        if not self.has_begun:  # keys are shown again at each rekeying
            self.has_begun = True
            self._deadline.stage = f"logging in to {self._settings}"

    async def public_key_auth_requested(self) -> list[SSHKeyPair]:
        self._rounds_of_keys += 1
        if self._rounds_of_keys == 1:
            in_agent = await self._agent_keys()
            if offers := await self._identities.offers(self._settings, in_agent, self._deadline):
                return offers
            self._rounds_of_keys += 1
        if self._rounds_of_keys == 2:
            return await self._identities.last_offers(self._settings, self._deadline)
        return []

    async def _agent_keys(self) -> Sequence[SSHKeyPair]:
        if path := agent_path(self._settings):
            self._agent = asyncssh.SSHAgentClient(path)
            with suppress(ValueError):  # ssh too goes on without an agent that is gone
                return await self._agent.get_keys()
        return []

    async def password_auth_requested(self) -> str | None:
        self._password_wanted = True
        if self._password_tried or not self._may_ask():
            return None
        self._password_tried = True
        return await self._secrets.answer(f"SSH password for {self._account}: ", self._deadline)

    def kbdint_auth_requested(self) -> str | None:
        self._password_wanted = True
        return "" if self._may_ask() and not self._password_tried and not self._questions else None

    async def kbdint_challenge_received(
        self, name: str, instructions: str, lang: str, prompts: Sequence[tuple[str, bool]]
    ) -> list[str] | None:
        answers = []
        for prompt, _ in prompts:
            if (answer := await self._answer(prompt)) is None:
                return None
            answers.append(answer)
        return answers

    async def _answer(self, prompt: str) -> str | None:
        self._questions += 1
        if self._questions > MAX_QUESTIONS:
            return None
        if prompt.lower().startswith("password"):
            return await self.password_auth_requested()
        question = f"({self._settings.alias}) {printable(prompt[:200])}"  # a one-time code, say
        return await self._secrets.answer(question, self._deadline, reuse=False)

    def _may_ask(self) -> bool:
        forbidden = self._settings.flag("batchmode") or self._host_key.is_doubtful
        return self._secrets.can_ask and not forbidden

    def finish(self) -> None:
        if self._agent:
            self._agent.close()

    def denial(self) -> Unreachable:
        problems = self._identities.problems
        paths = self._settings.paths("identityfile")
        hints = [f"the key {path} {problems[path]}" for path in paths if path in problems]
        if self._password_tried:
            hints.append("the password was refused")
        elif self._password_wanted and not self._secrets.can_ask:
            hints.append("no key was accepted, and a password is asked for only at a terminal")
        message = f"permission denied for {self._settings.user} at {self._settings}"
        return unreachable("login-refused", message, "; ".join(hints) or "no key was accepted")
