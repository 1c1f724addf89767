"""Sends a host the large sources that it asks for, and those that it is likely to ask for next.

A host that lacks a whole tree asks for one file after another, in the payload's order. While it
does, each answer brings more of the following files along, so that a few round trips are enough.
"""

from __future__ import annotations

import asyncio
import hashlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pushcm.applier.wire import KEPT_BLOB_BYTES
from pushcm.transport import Channel

CHUNK = 1 << 18
#: What a host may have to hold in memory. It is several of sshd's windows, which cost a round trip
#: each, so more would gain little.
AHEAD_BYTES = 8 << 20
GROWTH = 8


class BlobSender:
    def __init__(self, channel: Channel, blobs: Mapping[str, Path]) -> None:
        self._channel = channel
        self._blobs = blobs
        self._order = list(blobs)
        self._positions = {digest: position for position, digest in enumerate(blobs)}
        self._next: int | None = None
        self._batch = 1

    async def send(self, digest: str) -> None:
        position = self._positions[digest]
        self._batch = min(self._batch * GROWTH, len(self._order)) if position == self._next else 1
        ahead = self._sized(self._order[position + 1 : position + self._batch])
        self._next = position + 1 + len(ahead)
        for number, each in enumerate(ahead):
            with suppress(OSError):  # The host will ask for it, and then hears why.
                data = self._blobs[each].read_bytes()
                await self._channel.send({"ahead": each, "first": not number})
                await self._channel.send_data(data)
                await asyncio.sleep(0)
        await self._stream(digest, self._blobs[digest])

    def _sized(self, digests: list[str]) -> list[str]:
        """As many of them, from the first, as a host will keep."""
        total = 0
        for count, digest in enumerate(digests):
            try:
                size = self._blobs[digest].stat().st_size
            except OSError:
                return digests[:count]
            total += size
            if size > KEPT_BLOB_BYTES or total > AHEAD_BYTES:
                return digests[:count]
        return digests

    async def _stream(self, digest: str, path: Path) -> None:
        checksum = hashlib.sha256()
        try:
            with path.open("rb") as file:
                while chunk := file.read(CHUNK):
                    checksum.update(chunk)
                    await self._channel.send_data(chunk)
                    await asyncio.sleep(0)  # other hosts get their turn
            changed = checksum.hexdigest() != digest
            problem = f"the source {path.name} changed during the run" if changed else None
        except OSError as failure:
            problem = f"cannot read the source {path.name} on the controller: {failure.strerror}"
        await self._channel.send({"blob_error": problem})
