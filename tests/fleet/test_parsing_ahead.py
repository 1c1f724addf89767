import os
from pathlib import Path

import pytest

from pushcm.compiler import Compiler
from pushcm.fleet.compiling.parsing_ahead import parsing_ahead
from pushcm.language import parser
from pushcm.site import Node, load_site
from tests.support.site_files import write_files

SITE = {
    "manifests/site.pp": "if false { include m::broken, m::absent }\nclass { 'm::a': }",
    "modules/m/manifests/init.pp": "class m { }",
    "modules/m/manifests/a.pp": "class m::a (M::Port $p = 1) inherits m { m::b::c { 'x': } }",
    "modules/m/manifests/b/c.pp": "define m::b::c { include m::a }",
    "modules/m/manifests/broken.pp": "class m::broken {",
    "modules/m/types/port.pp": "type M::Port = Integer",
}
NODE = Node("web1", {}, True)


def children():
    return set(Path(f"/proc/self/task/{os.getpid()}/children").read_text().split())


@pytest.fixture
def compiler(tmp_path):
    write_files(tmp_path, SITE)
    return Compiler(load_site(tmp_path))


def test_the_compile_finds_all_that_it_needs_parsed(compiler, monkeypatch):
    before = children()
    assert compiler.has_empty_parse_cache
    with parsing_ahead(compiler, NODE):
        (child,) = children() - before
        os.waitid(os.P_PID, int(child), os.WEXITED | os.WNOWAIT)
        monkeypatch.delattr(parser, "parse_manifest")
        catalog = compiler.compile(NODE)
    assert "M::B::C[x]" in [resource.ref for resource in catalog.resources]
    assert not compiler.has_empty_parse_cache


def test_no_process_outlives_a_failed_compile(compiler):
    before = children()
    with pytest.raises(KeyboardInterrupt), parsing_ahead(compiler, NODE):
        raise KeyboardInterrupt
    assert children() <= before
