from pathlib import Path

import pytest

from tests.support.commands import warning_codes
from tests.support.questions import (
    ask,
    ask_json,
    debian_site,
    line_of,
    needs_debian_modules,
    sample_site,
)
from tests.support.site_files import write_site

MANIFEST = """\
class parent (Array $list, $given, $plain = 1) {
  File { owner => 'ann' }
  file { '/d/f': mode => '0600', group => 'a' }
}
class child inherits parent {
  File['/d/f'] { mode => '0640' }
}
class first { file { '/d': ensure => directory } }
class wrapper { include child }
node 'a' {
  include wrapper, first
  File <| title == '/d/f' |> { mode => '0644' }
  Class['first'] -> Class['parent']
  exec { '/bin/true': subscribe => File['/d/f'] }
  @notify { 'idle': }
}
"""


def explain(site, host, ref):
    return ask_json(site, "explain", host, ref)["hosts"][host]


def place(entry):
    return f"{Path(entry['file']).name}:{entry['line']}"


def setters(entry):
    return {name: (each["set_by"], place(each)) for name, each in entry["parameters"].items()}


@pytest.fixture
def site(tmp_path):
    files = {
        "inventory.yaml": "hosts: [a]",
        "manifests/site.pp": MANIFEST,
        "hiera.yaml": "version: 5\nhierarchy: [{name: both, paths: [high.yaml, low.yaml]}]",
        "data/high.yaml": "parent::given: x\nparent::list: [1]",
        "data/low.yaml": "lookup_options: {parent::list: {merge: unique}}\n\nparent::list: [2]",
    }
    return write_site(tmp_path, files).root


def test_the_path_the_values_and_the_order(site):
    found = explain(site, "a", "file['/d/f']")
    assert (found["ref"], place(found)) == ("File[/d/f]", "site.pp:3")
    assert [(each["ref"], each["how"], place(each)) for each in found["path"]] == [
        ("Class[Parent]", "inherited by child", "site.pp:9"),
        ("Class[Wrapper]", "included", "site.pp:11"),
        ("Node[a]", "matches this host", "site.pp:10"),
    ]
    assert setters(found) == {
        "mode": ("collector", "site.pp:12"),
        "group": ("declaration", "site.pp:3"),
        "owner": ("resource default", "site.pp:2"),
    }
    assert list(map(place, found["parameters"]["mode"]["notes"])) == ["site.pp:6", "site.pp:3"]
    parent = found["path"][0]
    assert setters(parent) == {
        "list": ("hiera", "high.yaml:2"),
        "given": ("hiera", "high.yaml:1"),
        "plain": ("parameter default", "site.pp:1"),
    }
    assert list(map(place, parent["parameters"]["list"]["notes"])) == ["low.yaml:3"]
    assert [(e["ref"], e["reason"], e["through"]) for e in found["comes_after"]] == [
        ("File[/d]", "autorequire", None),
        ("Class[First]", "arrow", "Class[Parent]"),
    ]
    (later,) = found["comes_before"]
    assert (later["ref"], later["refreshes"], place(later)) == (
        "Exec[/bin/true]",
        True,
        "site.pp:14",
    )
    assert found["position"] == "step 2 of 3, just after File[/d], just before Exec[/bin/true]"


def test_what_is_not_applied_or_not_there(site):
    assert "virtual" in explain(site, "a", "Notify[idle]")["position"]
    assert [part["ref"] for part in explain(site, "a", "first")["parts"]] == ["File[/d]"]
    assert "did you mean 'File[/d/f]'?" in ask(site, "explain", "a", "File[/d/g]", status=1).stderr
    assert "pushcm facts" in ask(site, "explain", "a", "first", facts=None, status=1).stderr


def test_an_enc_and_a_cycle(tmp_path):
    files = {
        "inventory.yaml": "hosts: [a]\nenc: ./enc",
        "enc": "#!/bin/sh\necho 'classes: {c: {x: 1}}'",
        "manifests/site.pp": "class c ($x) { notify { a: } -> notify { b: } -> Notify[a] }",
    }
    found = explain(write_site(tmp_path, files).root, "a", "Notify[a]")
    assert found["path"][0]["how"] == "given by the ENC enc"
    assert setters(found["path"][0]) == {"x": ("the ENC enc", "inventory.yaml:2")}
    assert warning_codes(found) == ["dependency-cycle"]


def test_the_sample_site_names_the_exporter_and_the_group(tmp_path):
    site = sample_site(tmp_path)
    found = explain(site, "lb1", "Concat_fragment[balancer member web2]")
    assert found["exported_by"] == "web2"
    assert [each["how"] for each in found["path"]] == ["exported by web2", "given by group 'lb'"]
    text = ask(site, "explain", "web1", "File[/etc/nginx/nginx.conf]").stdout
    line = line_of(site / "inventory/fleet.yaml", "8080")
    assert f"port => 8080  group 'web'  {site}/inventory/fleet.yaml:{line}" in text
    assert "exported" in explain(site, "web1", "Balancer::Member[web1]")["position"]


@needs_debian_modules
def test_debian_modules(tmp_path):
    site = debian_site(tmp_path)
    found = explain(site, "web2", "Package[ntp]")
    assert [each["ref"] for each in found["path"]] == [
        "Class[Ntp::Install]",
        "Class[Ntp]",
        "Class[Role::Web]",
    ]
    assert setters(found["path"][1])["servers"] == ("hiera", "web2.yaml:1")
    assert "Class[Ntp::Config]" in [each["ref"] for each in found["comes_before"]]
    parts = explain(site, "lb1", "File[/etc/haproxy/haproxy.cfg]")["parts"]
    assert sum("balancermember" in part["ref"] for part in parts) == 2
