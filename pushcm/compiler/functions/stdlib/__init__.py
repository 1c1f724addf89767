"""Python shortcuts for the functions of puppetlabs-stdlib that manifests call most.

The site's own copy of stdlib decides what exists and what it returns. A shortcut is taken only for
a file whose digest is in `known_files.txt`, and only for the usual arguments. For any others,
errors included, it returns `NotImplemented` and the Ruby runs.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import cache
from hashlib import sha256
from typing import TypeAlias

from pushcm.compiler.context import Context
from pushcm.compiler.functions.stdlib.shortcuts import SHORTCUTS
from pushcm.language.values import Value

Shortcut: TypeAlias = Callable[[Context, Sequence[Value]], Value]

KNOWN_FILES = os.path.join(os.path.dirname(__file__), "known_files.txt")


def shortcut_for(name: str, source: bytes) -> Shortcut | None:
    if name in SHORTCUTS and digest(source) in known_digests().get(name, ()):
        return SHORTCUTS[name]
    return None


def digest(source: bytes) -> str:
    return sha256(source).hexdigest()[:16]


@cache
def known_digests() -> dict[str, list[str]]:
    with open(KNOWN_FILES, encoding="ascii") as file:
        rows = [line.split() for line in file if not line.startswith("#")]
    return {name: digests for name, *digests in rows}
