from __future__ import annotations

from pushcm.applier.providers.alternatives import group_name
from pushcm.applier.providers.file_sources import doubt_after_sweeping
from pushcm.applier.resource import Attribute, Change, Resource

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from pushcm.applier.host import Host
    from pushcm.applier.resource import Index, Reference


class A2mod(Resource):
    """Enables a module of Debian's Apache, as in puppetlabs-apache."""

    type_name = "a2mod"
    attributes = {
        "name": Attribute("The module.", group_name, namevar=True),
        "ensure": Attribute("Whether it is enabled.", values=("present", "absent")),
        "lib": Attribute("Has no effect on Debian, as in Puppet."),
        "identifier": Attribute("Has no effect on Debian, as in Puppet."),
        "provider": Attribute("Only Debian's is implemented.", values=("a2mod",)),
    }

    def autorequire(self, catalog: Index) -> Iterator[Reference]:
        yield "package", "httpd"

    def inspect(self, host: Host) -> Iterator[Change]:
        doubt_after_sweeping(host)
        enabled = host.files.exists(f"/etc/apache2/mods-enabled/{self.name}.load")
        state = "present" if enabled else "absent"
        if self["ensure"] not in (None, state):
            argv = ["a2dismod" if enabled else "a2enmod", self.name]
            yield Change("ensure", state, self["ensure"], lambda: host.run(argv), sweeping=True)
