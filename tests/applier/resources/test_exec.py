import os

from tests.support.needs import needs_root


def test_an_array_can_name_a_script_with_no_first_line_or_hold_one_line_for_the_shell(applier):
    (applier.folder / "script").write_text('touch "$1"\n')
    (applier.folder / "script").chmod(0o755)
    applier.apply("""
        exec { 'script': command => ["$dir/script", '$a *'], cwd => $dir }
        exec { 'line': command => ['touch line'], cwd => $dir, provider => shell }
    """)
    assert sorted(os.listdir(applier.folder)) == ["$a *", "line", "script"]


def test_the_guard_of_a_user_who_does_not_exist_is_false(applier):
    report = applier.apply("""
        Exec { command => '/bin/true', user => 'nobody-here' }
        exec { 'onlyif': onlyif => '/bin/true'; 'unless': unless => '/bin/true' }
    """)
    assert report.statuses == {"Exec[onlyif]": "unchanged", "Exec[unless]": "failed"}
    assert {warning.code for warning in report.warnings} == {"guard-not-run"}


@needs_root
def test_a_group_may_be_a_number_that_has_no_name(applier):
    applier.apply("exec { 'id -g > id': path => '/usr/bin:/bin', cwd => $dir, group => 54321 }")
    assert (applier.folder / "id").read_text() == "54321\n"


def test_the_commands_of_other_types_have_no_home_either(applier):
    report = applier.apply("""
        $homeless = 'test -z "$HOME$USER$LOGNAME"'
        file { "$dir/checked": content => 'x', validate_cmd => $homeless }
        service { 'up': provider => base, ensure => running, status => $homeless }
    """)
    assert list(report.statuses.values()) == ["changed", "unchanged"]
