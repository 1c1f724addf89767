"""Holds each host's catalog until it is needed, so that memory does not grow with their sum."""

from __future__ import annotations

import os
import pickle
from collections.abc import Callable
from typing import IO, TYPE_CHECKING, Generic, TypeVar

from pushcm.diagnostics import error

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

MEMORY_BUDGET = 64 << 20

T = TypeVar("T")


class Packed(Generic[T]):
    """A value that crosses to or from a worker, and is unpickled only where it is used."""

    def __init__(self, value: T) -> None:
        self.data = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)

    def unpack(self) -> T:
        value: T = pickle.loads(self.data)
        return value


class Spool:
    """Keeps values in memory up to a budget, and the rest in a nameless, encrypted file."""

    def __init__(self, budget: int = MEMORY_BUDGET) -> None:
        self._budget = budget
        self._overflow: _Overflow | None = None

    def keep(self, packed: Packed[T]) -> Callable[[], Packed[T]]:
        """Returns a function that gives it back."""
        if len(packed.data) <= self._budget:
            self._budget -= len(packed.data)
            return lambda: packed
        try:
            self._overflow = self._overflow or _Overflow()
            read = self._overflow.append(pickle.dumps(packed))
        except OSError as problem:
            message = f"cannot keep catalogs in a temporary file: {problem.strerror}"
            raise error("spool", message, hint="set TMPDIR to a folder with room") from None
        return lambda: pickle.loads(read())

    def close(self) -> None:
        if self._overflow:
            self._overflow.file.close()


class _Overflow:
    """Catalogs hold secrets, so they reach the disk only under a key that dies with the run."""

    def __init__(self) -> None:
        import tempfile

        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        self.file: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115 (the spool closes it)
        self._cipher: AESGCM = AESGCM(AESGCM.generate_key(128))

    def append(self, data: bytes) -> Callable[[], bytes]:
        offset = self.file.tell()
        nonce = offset.to_bytes(12)
        size = self.file.write(self._cipher.encrypt(nonce, data, None))
        self.file.flush()
        return lambda: self._cipher.decrypt(nonce, os.pread(self.file.fileno(), size, offset), None)
