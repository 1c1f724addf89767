"""Small sites with Ruby in them, compiled in this process."""

import pytest

from pushcm.compiler import Compiler
from pushcm.diagnostics import PushcmError
from pushcm.site import Node, load_site
from tests.support.site_files import write_files


def compiler_for(folder, manifest, files=None, modulepath=None):
    write_files(folder, {"manifests/site.pp": manifest, **(files or {})})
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
