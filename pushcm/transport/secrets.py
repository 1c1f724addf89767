"""Passwords and passphrases, each asked for once, and a deadline that waits for the typing."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

from pushcm.transport.errors import unreachable
from pushcm.transport.threads import in_own_thread


class Deadline:
    """The time that one host has left to connect in. Waiting for a person or a turn is free."""

    def __init__(self, timeout: asyncio.Timeout) -> None:
        self._timeout = timeout
        self._finished = False
        #: What is being waited for, to finish the sentence "timed out while ...".
        self.stage = "connecting"
        #: Whether it waits only for questions that were asked before.
        self.no_new_questions = False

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
        self._answers: dict[str, asyncio.Task[str | None]] = {}
        self._turn = asyncio.Lock()

    @property
    def can_ask(self) -> bool:
        return self._ask is not None

    async def answer(self, prompt: str, deadline: Deadline, *, reuse: bool = True) -> str | None:
        """None if there is nobody to ask."""
        if self._ask is None or (deadline.no_new_questions and prompt not in self._answers):
            return None
        if not reuse or prompt not in self._answers:
            self._answers[prompt] = asyncio.create_task(self._ask_in_turn(self._ask, prompt))
        with deadline.paused():  # the question stays open if the host that raised it goes away
            return await asyncio.shield(self._answers[prompt])

    async def _ask_in_turn(self, ask: Callable[[str], str], prompt: str) -> str | None:
        async with self._turn:
            try:
                return await in_own_thread(lambda: ask(prompt))
            except EOFError:
                return None
