import marshal
import zlib
from importlib.util import MAGIC_NUMBER

import pytest

from pushcm.diagnostics import PushcmError
from pushcm.transport import strip
from pushcm.transport.bundle import Bundler, pack


def source_of(plugin):
    return zlib.decompress(Bundler().collect([], {"plugin": plugin})["plugin"].source)


def test_only_what_is_imported_is_sent(tmp_path):
    plugin = tmp_path / "x.py"
    plugin.write_text(
        "import json, pushcm.catalog\n"
        "if TYPE_CHECKING: import pushcm.applier.facts\n"
        "def f(): from pushcm.applier.wire import Wire\n"
    )
    sent = Bundler().collect([], {"a.b.x": plugin})
    assert set(sent) == {"a", "a.b", "a.b.x", "pushcm", "pushcm.applier", "pushcm.applier.wire"}
    assert zlib.decompress(sent["pushcm"].source) == b""


def test_bytecode_goes_only_to_the_same_python():
    modules = Bundler().collect(["pushcm.applier.wire"], {})
    tables = [marshal.loads(pack(modules, magic)) for magic in (MAGIC_NUMBER, b"3\r\r\n")]
    assert [table["pushcm.applier.wire"][1] for table in tables] == [True, False]


def test_the_cache_is_used_but_never_changes_a_result(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    plugin = tmp_path / "x.py"
    plugin.write_text("x: int = 1\n")
    assert source_of(plugin) == b"x= 1\n"
    with monkeypatch.context() as patch:
        patch.delattr(strip, "strip")
        assert source_of(plugin) == b"x= 1\n"
    plugin.write_bytes(b"\xef\xbb\xbfx: int = 2\r\n")
    assert source_of(plugin) == b"x= 2\n"
    (entry,) = (tmp_path / "cache").rglob("plugin.*")
    entry.write_bytes(entry.read_bytes()[:-9])
    assert source_of(plugin) == b"x= 2\n"
    monkeypatch.setenv("XDG_CACHE_HOME", str(plugin))
    assert source_of(plugin) == b"x= 2\n"


def test_a_cache_that_others_can_write_to_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "pushcm").mkdir()
    (tmp_path / "pushcm").chmod(0o777)
    (tmp_path / "x.py").write_text("x: int = 1\n")
    assert source_of(tmp_path / "x.py") == b"x= 1\n"
    assert not list((tmp_path / "pushcm").iterdir())


def test_a_broken_plugin_is_named_with_its_line(tmp_path):
    plugin = tmp_path / "x.py"
    plugin.write_text("x = 1\ndef (\n")
    with pytest.raises(PushcmError, match=r"x\.py:2: invalid Python"):
        source_of(plugin)
    with pytest.raises(PushcmError, match=r"no module pushcm\.applier\.absent"):
        Bundler().collect(["pushcm.applier.absent"], {})
