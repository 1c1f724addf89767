"""Passwords and passphrases, each asked for once, and a deadline that waits for the typing."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager

from pushcm.transport.errors import unreachable


class Deadline:
    """The time that one host has left to connect in. Waiting for a person or a turn is free."""

    def __init__(self, timeout: asyncio.Timeout) -> None:
        self._timeout = timeout
        self._finished = False
        #: What is being waited for, to finish the sentence "timed out while ...".
        self.stage = "connecting"

    def finish(self) -> None:
        self._finished = True

    @contextmanager
    def paused(self) -> Iterator[None]:
        when = self._timeout.when()
        if when is None or self._timeout.expired() or self._finished:
            yield
            return
        clock = asyncio.get_running_loop().time
        left = when - clock()
        self._timeout.reschedule(None)
        try:
            yield
        finally:
            if not self._finished:
                self._timeout.reschedule(clock() + left)


@asynccontextmanager
async def connect_deadline(seconds: float) -> AsyncIterator[Deadline]:
    """Raises `Unreachable` if the block takes too long, whichever stage of it hangs."""
    timeout = asyncio.timeout(seconds)
    deadline = Deadline(timeout)
    try:
        async with timeout:
            yield deadline
    except TimeoutError:
        message = f"timed out after {seconds:g} seconds while {deadline.stage}"
        raise unreachable("connect-timeout", message) from None
    finally:
        deadline.finish()


class Secrets:
    """Asks one question at a time, and gives every host the same answer to the same question."""

    def __init__(self, ask: Callable[[str], str] | None) -> None:
        self._ask = ask
        self._answers: dict[str, str | None] = {}
        self._turn = asyncio.Lock()

    @property
    def can_ask(self) -> bool:
        return self._ask is not None

    async def answer(self, prompt: str, deadline: Deadline, *, reuse: bool = True) -> str | None:
        """None if there is nobody to ask."""
        if self._ask is None:
            return None
        with deadline.paused():
            async with self._turn:
                if not reuse or prompt not in self._answers:
                    self._answers[prompt] = await _ask_in_thread(self._ask, prompt)
                return self._answers[prompt]


async def _ask_in_thread(ask: Callable[[str], str], prompt: str) -> str | None:
    """In a daemon thread, unlike `to_thread`, so that an open question cannot hold up the exit."""
    answer: Future[str | None] = Future()
    answer.set_running_or_notify_cancel()

    def run() -> None:
        try:
            answer.set_result(ask(prompt))
        except EOFError:
            answer.set_result(None)
        except Exception as problem:
            answer.set_exception(problem)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(answer)
