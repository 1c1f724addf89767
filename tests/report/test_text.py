import io

from pushcm.diagnostics import Diagnostic
from pushcm.report.review import review_of
from pushcm.report.terminal import show
from pushcm.report.text import change_lines, problem_lines, summary_lines
from tests.support.reviews import HOSTILE, edit, fleet_review, web_host


class Screen(io.StringIO):
    def isatty(self):
        return True


def text_of(review, stream=io.StringIO):
    stream = stream()
    show([*change_lines(review), *problem_lines(review), *summary_lines(review)], stream)
    return stream.getvalue()


def test_a_fleet_fits_on_one_screen():
    assert text_of(fleet_review()) == (
        """\
web[01:50] (50 hosts)
  ~ File[/etc/motd]
      @@ -1 +1 @@
      -old
      +new
  ~ File[/etc/app.conf]
      @@ -1 +1 @@
      -bind any
      +bind <host> <address>

web07
  ~ File[/etc/drifted]
      @@ -1 +1 @@
      -drifted
      +managed

error on web[51:52] (2 hosts)
  cannot connect to <address>: drifted

web[01:06,08:50]  would change  2 changed, 1 unchanged
web07             would change  3 changed, 1 unchanged
web[51:52]        unreachable
Plan for 52 hosts: 50 would change, 2 unreachable.
"""
    )


def test_a_shared_change_that_names_one_of_its_hosts_stays_shared():
    hosts = [web_host(n, edit("File[/etc/leader]", "none", "web01")) for n in (1, 2, 3)]
    (section,) = review_of(hosts, dry_run=True).sections
    assert len(section.hosts) == 3
    assert "+web01" in section.item[0].diff


def test_changes_that_differ_by_more_than_the_name_stay_apart():
    hosts = [web_host(n, edit("File[/x]", "old", f"web{n:02} 10.0.0.{n}{n}")) for n in (1, 2)]
    assert [section.hosts for section in review_of(hosts, dry_run=True).sections] == [
        ["web01"],
        ["web02"],
    ]


def test_a_warning_is_told_once_with_a_count_of_hosts():
    hosts = [web_host(n, warnings=[Diagnostic("old-style", "mind this")] * 2) for n in (1, 2, 3)]
    text = text_of(review_of(hosts, dry_run=False))
    assert text.count("mind this") == 1
    assert "warning[old-style] on web[01:03] (3 hosts)" in text


def test_colour_is_for_terminals_and_never_a_hosts(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    review = fleet_review(HOSTILE + "[bold]")
    coloured = text_of(review, Screen)
    assert "\x1b[32m+new" in coloured
    assert "\\x1b[2J\\r@team[bold]" in coloured
    assert "\x1b[2J" not in coloured
    monkeypatch.setenv("NO_COLOR", "1")
    assert text_of(review, Screen) == text_of(review)
    assert not {"\x1b", "\r"} & set(text_of(review))
