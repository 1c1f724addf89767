"""The sessions of one run, and the limit on how many hosts are worked on at once."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from pushcm.catalog import Data
from pushcm.diagnostics import Diagnostic, PushcmError
from pushcm.fleet.options import Options
from pushcm.fleet.progress import Progress
from pushcm.fleet.sessions.session import HostSession
from pushcm.fleet.sessions.standing import Standing
from pushcm.site import Host, Site
from pushcm.transport import Connector, Endpoint

#: Sessions left open between a host's facts and its catalog. The others connect again.
MAX_PARKED = 256


class Stopped(Exception):
    """The run was told to stop while this host still waited its turn."""


class Connections:
    def __init__(
        self, site: Site, options: Options, progress: Progress, stopping: asyncio.Event
    ) -> None:
        self._stopping = stopping
        self._site = site
        self._code = options.execute or ""
        self._progress = progress
        self._connector = Connector(
            options.ssh_config, options.connect_timeout, options.ask, options.sudo_password
        )
        self._slots = asyncio.Semaphore(options.concurrency)
        self._parked: dict[str, HostSession] = {}
        #: Of the hosts whose sessions were kept for a run.
        self.standings: dict[str, Standing] = {}

    @asynccontextmanager
    async def session(self, host: Host, *, keep: bool = False) -> AsyncIterator[HostSession]:
        """Holds one of the slots while in use. A kept session holds none, so nothing deadlocks."""
        async with self._slots:
            if self._stopping.is_set():
                raise Stopped
            session = self._parked.pop(host.name, None)
            if session is None or session.closed:
                if session:  # It died while it waited.
                    session.abort()
                self._progress.enter(host.name, "connecting")
                session = await self.open(host)
            try:
                yield session
            except BaseException:
                session.abort()
                raise
            if keep and len(self._parked) < MAX_PARKED:
                self._parked[host.name] = session
            else:
                await session.close()

    async def open(self, host: Host, *, no_new_questions: bool = False) -> HostSession:
        """A new session, outside the slots."""
        for (kind, *_), disagreement in host.problems.items():
            if kind == "connection":
                raise PushcmError(disagreement)
        sudo = bool(host.sudo)
        endpoint = Endpoint(
            host.name, host.address, host.port, host.user, sudo, host.python, no_new_questions
        )
        return await HostSession.open(self._connector, endpoint)

    async def facts(
        self, host: Host, *, keep_session: bool
    ) -> tuple[dict[str, Data], list[Diagnostic]]:
        async with self.session(host, keep=keep_session) as session:
            self._progress.enter(host.name, "gathering facts")
            found = await session.facts(self._site, self._code, standing=keep_session)
            if session.standing:
                self.standings[host.name] = session.standing
            return found

    async def learn_standing(self, host: Host) -> None:
        """For a host whose catalog needed no facts from it. Its run will use the built-in ones."""
        async with self.session(host, keep=True) as session:
            await session.facts(None, standing=True)
            self.standings[host.name] = session.standing or Standing()

    async def close(self) -> None:
        await asyncio.gather(*(session.close() for session in self._parked.values()))
        self._parked.clear()
        await self._connector.close()
