"""Which hosts go together in a rollout, and when it stops."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from typing import TypeVar

from pushcm.diagnostics import error
from pushcm.fleet.options import Options
from pushcm.fleet.results import HostResult

T = TypeVar("T")


class Waves:
    def __init__(self, options: Options, targets: int) -> None:
        """A percentage is of all the targets, whether or not they can be applied to."""
        batch, limit = options.batch, options.max_failures
        self._sizes = [targets] if batch is None else wave_sizes(batch, targets)
        # Waves that went on after a failure would only be a slower way to break every host.
        self._limit = 0 if limit is None and batch is not None else limit
        self._failures = 0

    def split(self, hosts: Sequence[T]) -> Iterator[Sequence[T]]:
        start = 0
        for size in chain(self._sizes, repeat(self._sizes[-1])):
            if start >= len(hosts):
                return
            yield hosts[start : start + size]
            start += size

    def note(self, result: HostResult) -> None:
        self._failures += result.status in ("failed", "unreachable")

    def reason_to_stop(self) -> str | None:
        if self._limit is None or self._failures <= self._limit:
            return None
        failed = f"more than {self._limit} of the hosts" if self._limit else "a host"
        return f"not reached, as {failed} failed (--max-failures {self._limit})"


def wave_sizes(batch: str, targets: int) -> list[int]:
    sizes = []
    for term in map(str.strip, batch.split(",")):
        found = re.fullmatch(r"([0-9]{1,9})(%?)", term)
        if not found or int(found[1]) == 0 or (found[2] and int(found[1]) > 100):
            message = f"--batch: '{term}' is neither a number of hosts nor 1% to 100%"
            raise error("invalid-option", message, hint="write it as in --batch 1,10%,50%")
        number = int(found[1])
        sizes.append(-(-number * targets // 100) if found[2] else number)
    return sizes
