"""Where compiles run: in this process for one offline host, otherwise in a pool of processes."""

from __future__ import annotations

import asyncio
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor
from typing import Any, TypeVar

from pushcm.compiler import CompileOptions, Compiler
from pushcm.diagnostics import error
from pushcm.fleet.jobs import Job, Outcome, run_job
from pushcm.fleet.reuse import ReusingCompiler
from pushcm.site import Site

T = TypeVar("T")

#: In a worker process, the one compiler that all its jobs share.
_compiler: ReusingCompiler


class Workers:
    def __init__(self, site: Site, options: CompileOptions, processes: int, *, reuse: bool) -> None:
        """With no processes, compiles run here, and block the event loop while they do."""
        self._compiler = ReusingCompiler(Compiler(site, options), reuse=reuse)
        self._pool = _start_pool(self._compiler, processes) if processes else None
        # Enough to keep the pool busy, and so few that results are spooled as they come.
        self._queue_places = asyncio.Semaphore(2 * processes + 1)

    async def run(self, make_job: Callable[[], Job[T]]) -> Outcome[T]:
        """The job is made only when its turn comes, so that waiting hosts take no memory."""
        async with self._queue_places:
            if not self._pool:
                await asyncio.sleep(0)  # lets an interrupt through
                return run_job(self._compiler, make_job())
            try:
                return await asyncio.wrap_future(self._pool.submit(_run_in_worker, make_job()))
            except BrokenExecutor:
                hint = "if memory ran out, try fewer --workers"
                raise error("worker-died", "a compile process died", hint=hint) from None

    def close(self, *, abandon: bool) -> None:
        self._compiler.close()
        if self._pool:
            self._pool.shutdown(wait=not abandon, cancel_futures=True)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _start_pool(compiler: ReusingCompiler, processes: int) -> Executor:
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    can_fork = sys.platform == "linux" and threading.active_count() == 1
    context = multiprocessing.get_context("fork" if can_fork else "spawn")
    pool = ProcessPoolExecutor(processes, context, _start_worker, (compiler,))
    # The first job forks them all. That must come before there is a connection to inherit.
    pool.submit(os.getpid)
    return pool


def _start_worker(compiler: ReusingCompiler) -> None:
    global _compiler
    _compiler = compiler
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run_in_worker(job: Job[Any]) -> Outcome[Any]:
    return run_job(_compiler, job)
