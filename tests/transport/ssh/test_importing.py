import ctypes.util
import sys

import pytest

from pushcm.transport.ssh.importing import only_installed_libraries


@pytest.mark.skipif(sys.platform != "linux", reason="other systems search in other ways")
def test_a_missing_library_starts_no_compiler(tmp_path, monkeypatch):
    started = tmp_path / "started"
    for program in (tmp_path / "gcc", tmp_path / "ld"):
        program.write_text(f"#!/bin/sh\n: >{started}\n")
        program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with only_installed_libraries():
        assert ctypes.util.find_library("pushcm-absent") is None
    assert not started.exists()
    ctypes.util.find_library("pushcm-absent")
    assert started.exists()
