"""Runs the ENC: a few at a time, each with a deadline and a bound on its output."""

from __future__ import annotations

import asyncio
import contextlib
import os
import signal
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary, WeakValueDictionary

from pushcm.diagnostics import Note, PushcmError, error, how_it_ended
from pushcm.site.inventory import Enc

if TYPE_CHECKING:
    from pushcm.site.folder import Site

MAX_OUTPUT = 16 * 2**20
STDERR_KEPT = 8192
STDERR_LINES_SHOWN = 20
#: How long after the ENC's exit to wait for its output to end, which a daemon may hold open.
DRAIN_SECONDS = 0.5

# A semaphore belongs to one event loop, and lives only while a call is waiting or running.
_slots: WeakKeyDictionary[Site, WeakValueDictionary[int, asyncio.Semaphore]] = WeakKeyDictionary()


class Output(NamedTuple):
    stdout: bytes
    stderr: bytes


class _Collector(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.stdout = bytearray()
        self.stderr = b""
        #: Set when the process has exited or has printed too much.
        self.finished = asyncio.Event()
        self.drained = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self.stderr = (self.stderr + data)[-STDERR_KEPT:]
        elif len(self.stdout) <= MAX_OUTPUT:
            self.stdout += data
        else:
            self.finished.set()

    def process_exited(self) -> None:
        self.finished.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()


async def run_enc(site: Site, enc: Enc, host: str) -> Output:
    slots = _slots.setdefault(site, WeakValueDictionary())
    loop = id(asyncio.get_running_loop())
    async with slots.setdefault(loop, asyncio.Semaphore(site.settings.enc_concurrency)):
        status, seen = await _run(site, enc, host)
    if len(seen.stdout) > MAX_OUTPUT:
        raise enc_error(enc, f"printed more than {MAX_OUTPUT >> 20} MiB for {host}", seen.stderr)
    if status is None:
        message = f"did not answer for {host} within {site.settings.enc_timeout:g} seconds"
        raise enc_error(enc, message, seen.stderr, "'enc_timeout' in pushcm.yaml sets this limit")
    if status:
        raise enc_error(enc, f"{how_it_ended(status)} for {host}", seen.stderr)
    return Output(bytes(seen.stdout), seen.stderr)


async def _run(site: Site, enc: Enc, host: str) -> tuple[int | None, _Collector]:
    """The exit status, or None if the process had to be killed, and what it printed."""
    try:
        process, seen = await asyncio.get_running_loop().subprocess_exec(
            _Collector,
            *enc.command,
            host,
            stdin=asyncio.subprocess.DEVNULL,
            cwd=site.root,
            start_new_session=True,
        )
    except OSError as failure:
        hint = _why_unrunnable(enc.command[0], failure)
        raise enc_error(enc, f"cannot be run: {failure.strerror}", b"", hint) from None
    try:
        await _wait(seen.finished, site.settings.enc_timeout)
    finally:
        if (status := process.get_returncode()) is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.get_pid(), signal.SIGKILL)
        await _wait(seen.drained, DRAIN_SECONDS)
        process.close()
    return status, seen


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)


def _why_unrunnable(program: str, failure: OSError) -> str | None:
    if not os.path.isfile(program):
        return None
    if isinstance(failure, PermissionError):
        return f"make it executable: chmod +x {program}"
    return "its first line must be #! and an installed program, with no BOM and no CRLF line end"


def enc_error(enc: Enc, what: str, stderr: bytes, hint: str | None = None) -> PushcmError:
    lines = stderr.decode(errors="replace").splitlines()[-STDERR_LINES_SHOWN:]
    message = f"the ENC {os.path.basename(enc.command[0])} {what}"
    notes = [Note(f"stderr: {line}") for line in lines]
    return error("enc-failed", message, enc.location, hint=hint, notes=notes)
