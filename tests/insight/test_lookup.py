from pathlib import Path

from tests.support.commands import warning_codes
from tests.support.questions import ask, ask_json, debian_site, needs_debian_modules, sample_site
from tests.support.site_files import write_site

HIERA = """\
version: 5
hierarchy:
  - {name: host, path: "%{trusted.certname}.yaml"}
  - {name: place, path: "%{datacenter}.yaml"}
  - {name: common, path: common.yaml}
"""


def test_the_sample_site_groups_hosts_by_value(tmp_path):
    files = {
        "hiera.yaml": HIERA,
        "data/common.yaml": "webserver::port: 1\ndns: {servers: [a]}",
        "data/lisbon.yaml": "dns: {servers: [b]}",
    }
    site = write_site(sample_site(tmp_path), files).root
    assert ask(site, "lookup", "all", "dns.servers.0").stdout == (
        f'lb1,web[1:2] (3 hosts)\n  dns.servers.0: "a"\n  from {site}/data/common.yaml:2\n\n'
        f'web3\n  dns.servers.0: "b"\n  from {site}/data/lisbon.yaml:1\n'
    )
    found = ask_json(site, "lookup", "web3", "dns", "--merge", "deep", "--explain")["hosts"]["web3"]
    assert (found["value"], found["merge"]) == ({"servers": ["a", "b"]}, "deep")
    assert [(each["level"], each["outcome"], each["line"]) for each in found["levels"]] == [
        ("host", "no such file", None),
        ("place", "found", 1),
        ("common", "found", 2),
    ]
    assert "no level has typo" in ask(site, "lookup", "web1", "typo", status=1).stdout
    assert "group 'web' sets this" in ask(site, "lookup", "web1", "webserver::port").stderr


def test_a_node_s_variables_count_even_if_the_compile_then_fails(tmp_path):
    files = {
        "hiera.yaml": HIERA,
        "data/oslo.yaml": "key: right",
        "data/common.yaml": "key: wrong",
        "manifests/site.pp": "class c { fail('no') } node default { $datacenter = oslo include c }",
    }
    found = ask_json(write_site(tmp_path, files).root, "lookup", "a", "key")["hosts"]["a"]
    assert (found["value"], warning_codes(found)) == ("right", ["partial-scope"])


@needs_debian_modules
def test_debian_modules_bring_their_own_data(tmp_path):
    site = debian_site(tmp_path)
    hosts = ask_json(site, "lookup", "web", "ntp::servers")["hosts"]
    assert [host["value"] for host in hosts.values()] == [
        ["ntp1.example.com"],
        ["ntp2.example.com"],
    ]
    found = ask_json(site, "lookup", "web1", "ntp::service_ensure")["hosts"]["web1"]
    assert found["value"] == "running"
    assert Path(found["sources"][0]["file"]).is_relative_to(site / "modules/ntp/data")
