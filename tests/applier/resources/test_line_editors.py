"""Where `file_line` and the INI types do better than their modules. The rest is in tests/states."""

from tests.support.applier import declare

LINE = "file_line", {"line": "thé"}
SETTING = "ini_setting", {"section": "s", "setting": "k", "value": "2"}
ITEM = "ini_subsetting", {"setting": "k", "subsetting": "-b", "value": "2"}

EDITS = [
    (LINE, {"encoding": "iso-8859-1"}, b"caf\xe9\n", b"caf\xe9\nth\xe9\n"),
    (LINE, {}, b"caf\xe9\n", b"caf\xe9\nth\xc3\xa9\n"),
    (LINE, {"line": "x\ny"}, b"x\n", b"x\nx\ny\n"),
    (LINE, {"line": "x", "replace": False}, b"", b"x\n"),
    (SETTING, {}, b"\xef\xbb\xbf[s]\r\nk = 1\r\n", b"\xef\xbb\xbf[s]\r\nk = 2\r\n"),
    (SETTING, {}, b"[t]\r\n", b"[t]\r\n\r\n[s]\r\nk = 2\r\n"),
    (SETTING, {}, b"[s]\nk=1\n[t]\nk=1\n[s]\nx=1\n", b"[s]\nk=2\n[t]\nk=1\n[s]\nx=1\n"),
    (SETTING, {"ensure": "absent"}, b"[s]\nk=1\nx=1\nk=2\n", b"[s]\nx=1\n"),
    (SETTING, {"value": ["1", "2"]}, b"[s]\nx = 1\nk = 1\n", b"[s]\nx = 1\nk = 1\nk = 2\n"),
    (ITEM, {"use_exact_match": True}, b"k = -b1\n", b"k = -b1 -b2\n"),
]


def test_awkward_edits_are_made_once(applier):
    resources = []
    for number, ((type_name, usual), special, before, _) in enumerate(EDITS):
        path = applier.folder / str(number)
        path.write_bytes(before)
        resources.append(declare(type_name, number, path=path, **usual | special))
    applier.converge(*resources)
    edited = [(applier.folder / str(number)).read_bytes() for number in range(len(EDITS))]
    assert edited == [after for *_, after in EDITS]


def test_a_hidden_setting_is_not_shown_beside_its_neighbour(applier):
    report = applier.apply("""
        Ini_setting { path => "$dir/ini" }
        ini_setting { 'a': setting => 'a', value => 'hunter2', show_diff => false }
        ini_setting { 'b': setting => 'b', value => 'plain' }
    """)
    assert (applier.folder / "ini").read_text() == "a = hunter2\nb = plain\n"
    assert "plain" in repr(report)
    assert "hunter2" not in repr(report)
