"""Where compiles run: in this process for one offline host, otherwise in worker processes.

Each worker has one job at a time, so one that dies takes no other host with it.
"""

from __future__ import annotations

import asyncio
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, TypeVar

from pushcm.compiler import CompileOptions, Compiler
from pushcm.diagnostics import Diagnostic
from pushcm.fleet.compiling.jobs import Job, Outcome, run_job
from pushcm.fleet.compiling.reuse import ReusingCompiler
from pushcm.site import Site

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

T = TypeVar("T")


class Workers:
    def __init__(self, site: Site, options: CompileOptions, processes: int, *, reuse: bool) -> None:
        """With no processes, compiles run here, and block the event loop while they do."""
        compiler = ReusingCompiler(Compiler(site, options), reuse=reuse)
        if threading.current_thread() is not threading.main_thread():
            processes = processes or 1  # A compile's limits need signals.
        self._all: list[_Process | _InProcess] = [_Process(compiler) for _ in range(processes)]
        self._all = self._all or [_InProcess(compiler)]
        self._idle = asyncio.LifoQueue[_Process | _InProcess]()
        for worker in self._all:
            self._idle.put_nowait(worker)

    async def run(self, make_job: Callable[[], Job[T]]) -> Outcome[T]:
        """The job is made only when its turn comes, so that waiting hosts take no memory."""
        worker = await self._idle.get()
        try:
            return await worker.run(make_job())
        finally:
            self._idle.put_nowait(worker)

    def close(self) -> None:
        for worker in self._all:
            worker.close()


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _can_fork() -> bool:
    return sys.platform == "linux" and threading.active_count() == 1


class _InProcess:
    def __init__(self, compiler: ReusingCompiler) -> None:
        self._compiler = compiler
        self._interrupted = False
        compiler.compiler.has_spare_core = usable_cores() > 1

    async def run(self, job: Job[T]) -> Outcome[T]:
        await asyncio.sleep(0)
        # The loop cannot act on Ctrl-C until the compile ends, so that must end the compile.
        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            if not self._interrupted:
                with self._help_with(job):
                    return run_job(self._compiler, job)
        except KeyboardInterrupt:
            self._interrupted = True
        finally:
            signal.signal(signal.SIGINT, previous)
        raise asyncio.CancelledError

    def close(self) -> None:
        self._compiler.close()

    def _help_with(self, job: Job[T]) -> AbstractContextManager[None]:
        compiler = self._compiler.compiler
        if not compiler.has_spare_core or not _can_fork() or not compiler.has_empty_parse_cache:
            return nullcontext()
        from pushcm.fleet.compiling.parsing_ahead import parsing_ahead

        return parsing_ahead(compiler, job.node.unpack())


class _Process:
    def __init__(self, compiler: ReusingCompiler) -> None:
        self._compiler = compiler
        self._start(fork=_can_fork())

    async def run(self, job: Job[T]) -> Outcome[T]:
        """A worker that was killed may not have been at fault, so the job gets a second one."""
        if outcome := await self._try(job) or await self._try(job):
            return outcome
        status = self._process.exitcode or 0
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        hint = "if memory ran out, try fewer --workers"
        message = f"the process that was compiling this host died, twice ({how})"
        return Outcome({}, error=Diagnostic("worker-died", message, hint=hint))

    def close(self) -> None:
        self._pipe.close()
        self._process.kill()
        self._process.join()

    def _start(self, *, fork: bool) -> None:
        import multiprocessing

        context: Any = multiprocessing.get_context("fork" if fork else "spawn")
        self._pipe, theirs = context.Pipe()
        with theirs:
            self._process = context.Process(
                target=_serve, args=(self._compiler, theirs), daemon=True
            )
            self._process.start()

    async def _try(self, job: Job[T]) -> Outcome[T] | None:
        if self._pipe.closed:
            self._start(fork=False)  # By now a fork would inherit connections to hosts.
        try:
            self._pipe.send(job)
            await _readable(self._pipe.fileno())
            outcome: Outcome[T] = self._pipe.recv()
        except (EOFError, OSError):
            self.close()
            return None
        return outcome


async def _readable(descriptor: int) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(descriptor, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(descriptor)


def _serve(compiler: ReusingCompiler, pipe: Connection) -> None:
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        if not pipe.poll():
            import pushcm.compiler.compilation  # noqa: F401 (while the hosts are still connecting)
        while True:
            pipe.send(run_job(compiler, pipe.recv()))
    except (EOFError, ConnectionError):
        os._exit(0)


def _exit_with_parent() -> None:
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
