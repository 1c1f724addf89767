import pytest

from pushcm.diagnostics import PushcmError
from tests.support.applier import applier, declare  # noqa: F401

# ruff: noqa: F811


def test_fragments_come_from_the_manifest_a_module_a_call_and_the_host(applier):
    applier.write_in_site("modules/app/files/part", b"module \xff")
    report = applier.converge("""
        file { "$dir/part": content => 'host' }
        -> concat_file { 'all': path => "$dir/all", ensure_newline => true }
        Concat_fragment { target => 'all' }
        concat_fragment {
          'd': order => 10, content => Sensitive('hunter2');
          'c': order => 9, source => ["$dir/part", 'puppet:///modules/app/part'];
          'b': order => 2, source => ['puppet:///modules/app/none', 'puppet:///modules/app/part'];
          'a': order => 2, content => Deferred('upcase', ['call']);
        }
    """)
    assert (applier.folder / "all").read_bytes() == b"CALL\nmodule \xff\nhost\nhunter2\n"
    assert "hunter2" not in repr(report)


def test_a_fragment_with_no_file_is_warned_of(applier):
    payload = applier.payload(declare("concat_fragment", "a", target="/x", content="x"))
    assert [warning.code for warning in payload.warnings] == ["concat-target-missing"]


def test_a_missing_fragment_fails_the_file_and_leaves_it_whole(applier):
    path = applier.folder / "all"
    path.write_text("old")
    report = applier.apply(
        declare("concat_file", path),
        declare("concat_fragment", "a", target=path, content="new"),
        declare("concat_fragment", "b", target=path, source="puppet:///modules/app/none"),
    )
    assert "puppet:///modules/app/none" in report[f"File[{path}]"].message
    assert path.read_text() == "old"


@pytest.mark.parametrize(
    ("second", "complaint"),
    [
        ({"content": '{"k": 2}'}, "another value for 'k'"),
        ({"content": "{"}, "cannot be merged as json"),
        ({"source": "/on/the/host"}, "cannot go with deferred or host sources"),
        ({}, "needs 'content' or 'source'"),
    ],
)
def test_fragments_that_cannot_be_merged_are_refused(applier, second, complaint):
    with pytest.raises(PushcmError, match=f"site.pp:1: .*{complaint}"):
        applier.payload(
            declare("concat_file", "/x", format="json"),
            declare("concat_fragment", "a", target="/x", content='{"k": 1}'),
            declare("concat_fragment", "b", target="/x", **second),
        )
