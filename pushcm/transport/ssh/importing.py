"""asyncssh looks for optional C libraries as it loads, which can be a third of that time."""

from __future__ import annotations

import ctypes.util
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def only_installed_libraries() -> Iterator[None]:
    """For each name that `ldconfig` lacks, `find_library` would run a compiler and a linker."""
    names = vars(ctypes.util)
    searches = {name: names[name] for name in names.keys() & {"_findLib_gcc", "_findLib_ld"}}
    names.update(dict.fromkeys(searches, lambda _: None))
    try:
        yield
    finally:
        names.update(searches)
