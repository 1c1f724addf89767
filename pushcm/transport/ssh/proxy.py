"""ProxyCommand. asyncssh's own gives it no shell, and mixes its errors into the connection."""

from __future__ import annotations

import os
import socket
import subprocess
import tempfile

from pushcm.diagnostics import error
from pushcm.transport.errors import QUOTED_BYTES, quoted, unreachable
from pushcm.transport.local import child_environment
from pushcm.transport.ssh.config import Settings


class ProxyCommand:
    def __init__(self, command: str, settings: Settings) -> None:
        if settings.flag("proxyusefdpass"):
            raise error("ssh-config", "ProxyUseFdpass is not supported")
        shell = os.environ.get("SHELL") or "/bin/sh"
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the proxy)
        self.socket, theirs = socket.socketpair()
        try:
            self._child = subprocess.Popen(
                [shell, "-c", f"exec {settings.expand(command)}"],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=self._errors,
                env=child_environment(),
                start_new_session=True,  # out of reach of the terminal's Ctrl-C
            )
        except OSError as problem:
            self.socket.close()
            self._errors.close()
            raise unreachable("proxy-failed", f"cannot run the ProxyCommand: {problem}") from None
        finally:
            theirs.close()

    def said(self) -> str:
        size = os.fstat(self._errors.fileno()).st_size
        return quoted(os.pread(self._errors.fileno(), QUOTED_BYTES, max(0, size - QUOTED_BYTES)))

    def close(self) -> None:
        """Its socket belongs to the connection, and is closed with that."""
        self._errors.close()
        self._child.terminate()
