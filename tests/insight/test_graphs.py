from xml.etree import ElementTree

from tests.support.needs import needs_graphviz
from tests.support.questions import ask, ask_json, debian_site, needs_debian_modules, sample_site
from tests.support.site_files import write_site


def edges(picture):
    return {(edge["source"], edge["target"], edge["refreshes"]) for edge in picture["edges"]}


def order(site, host, *options):
    return edges(ask_json(site, "graph", host, *options)["hosts"][host])


def test_classes_are_folded_and_implied_edges_dropped(tmp_path):
    code = """
        define d { notify { $title: } }
        class a { d { [a1, a2]: } }
        class b { notify { b1: } -> notify { b2: } }
        class c { notify { c: } }
        class outer { contain b }
        include a, outer, c
        Class[a] -> anchor { x: } -> Class[outer] ~> Class[c]
        Class[a] -> Class[c]
    """
    assert order(tmp_path, "h", "--execute", code) == {
        ("Class[A]", "Class[B]", False),
        ("Class[B]", "Class[C]", True),
    }
    assert ("Notify[b1]", "Notify[b2]", False) in order(
        tmp_path, "h", "--execute", code, "--expand", "b"
    )
    assert (
        "no class 'z'"
        in ask(tmp_path, "graph", "h", "--execute", code, "--expand", "z", status=1).stderr
    )


def test_the_sample_site(tmp_path):
    site = sample_site(tmp_path)
    assert order(site, "web1", "--resources") == {
        ("Package[nginx-light]", "File[/etc/nginx/nginx.conf]", False),
        ("File[/etc/nginx/nginx.conf]", "Service[nginx]", True),
    }
    assert (
        "web (web[1:3])\n  -> lb: 3 × Balancer::Member\n"
        in ask(site, "graph", "--exports", "--format", "text").stdout
    )
    assert "needs one host" in ask(site, "graph", "web", status=1).stderr


def test_exports_that_nobody_collects(tmp_path):
    write_site(tmp_path, {"inventory.yaml": "hosts: [a]", "manifests/site.pp": "@@notify { x: }"})
    assert edges(ask_json(tmp_path, "graph", "--exports")) == {("a", "(nobody)", False)}


@needs_graphviz
def test_a_title_stays_text_in_the_picture(tmp_path):
    titles = ['"]; x -> y [URL="z', "<script>&amp;</script>", "\\N\\l\\"]
    quoted = ", ".join("'" + title.replace("\\", "\\\\") + "'" for title in titles)
    code = f'notify {{ [{quoted}]: }} -> notify {{ "a\\nb\\u001b\\uffff": }} -> Notify[{quoted}]'
    done = ask(tmp_path, "graph", "h", "--execute", code, "--resources", "--format", "svg")
    texts = {each.text for each in ElementTree.fromstring(done.stdout).iterfind(".//{*}text")}
    assert {f"Notify[{title}]" for title in [*titles, "a\\nb\\x1b\\uffff"]} < texts
    assert "dependency-cycle" in done.stderr


@needs_debian_modules
def test_debian_modules(tmp_path):
    site = debian_site(tmp_path)
    assert order(site, "web1") == {
        ("Class[Ntp::Install]", "Class[Ntp::Config]", False),
        ("Class[Ntp::Config]", "Class[Ntp::Service]", True),
    }
    assert 'label="2 × Haproxy::Balancermember"' in ask(site, "graph", "--exports").stdout
