"""Small sites with Ruby in them, compiled in this process."""

import shutil

import pytest

from pushcm.compiler import Compiler
from pushcm.diagnostics import PushcmError
from pushcm.site import Node, load_site

needs_ruby = pytest.mark.skipif(not shutil.which("ruby"), reason="Ruby is not installed")


def compiler_for(folder, manifest, files=None, modulepath=None):
    for name, content in {"manifests/site.pp": manifest, **(files or {})}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Compiler(load_site(folder, modulepath=modulepath))


def messages(compiler, name="web1", *, complete=True, **facts):
    """The message of each `notify`."""
    catalog = compiler.compile(Node(name, {"hostname": name, **facts}, complete))
    return [each.parameters.get("message") for each in catalog.resources if each.type == "Notify"]


def refusal(compiler, *arguments, **facts):
    with pytest.raises(PushcmError) as raised:
        messages(compiler, *arguments, **facts)
    return raised.value.diagnostic


def function_file(name, body, parameters=""):
    """The file of `m::NAME`, whose body is on line 3."""
    source = (
        f"Puppet::Functions.create_function(:'m::{name}') do\n"
        f"  def {name}({parameters})\n    {body}\n  end\nend\n"
    )
    return {f"modules/m/lib/puppet/functions/m/{name}.rb": source}
