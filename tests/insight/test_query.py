import shutil

from tests.support.commands import FACTS, warning_codes
from tests.support.questions import ask, ask_json, debian_site, needs_debian_modules, sample_site
from tests.support.site_files import write_site


def test_the_sample_site(tmp_path):
    site = sample_site(tmp_path)
    pql = 'resources[certname, title] { type = "Service" and certname ~ "1$" }'
    table = "certname  title\nlb1       haproxy\nweb1      nginx\n(2 rows)\n"
    assert ask(site, "query", pql).stdout == table
    assert "no entity 'reports'" in ask(site, "query", "reports {}", status=1).stderr


def test_facts_need_no_compile_and_a_host_without_them_is_left_out(tmp_path):
    write_site(tmp_path, {"inventory.yaml": "hosts: [a, b]", "manifests/site.pp": "fail('no')"})
    (tmp_path / "facts").mkdir()
    shutil.copy(FACTS, tmp_path / "facts/a.json")
    pql = 'inventory[certname] { facts.os.family = "Debian" }'
    found = ask_json(tmp_path, "query", pql, facts=tmp_path / "facts")
    assert found["rows"] == [{"certname": "a"}]
    assert warning_codes(found["hosts"]["b"]) == ["no-facts"]
    assert "error" in ask_json(tmp_path, "query", "resources {}", status=1)["hosts"]["a"]
    assert "pushcm facts" in ask(tmp_path, "query", pql, facts=None, status=1).stderr


@needs_debian_modules
def test_debian_modules(tmp_path):
    pql = 'resources[certname, exported] { type = "Haproxy::Balancermember" and title = "web2" }'
    assert ask_json(debian_site(tmp_path), "query", pql)["rows"] == [
        {"certname": "lb1", "exported": False},
        {"certname": "web2", "exported": True},
    ]
