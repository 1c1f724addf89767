SLOT = """
import os
from pushcm.applier.resource import Attribute, Change, Resource

class Slot(Resource):
    "A file in one folder, which may need another."
    type_name = "slot"
    attributes = {key: Attribute("", namevar=key == "name") for key in ("name", "ensure", "needs")}

    @classmethod
    def instances(cls, host):
        return [cls.declare(name, {"ensure": "absent"}) for name in host.files.listdir(FOLDER)]

    def autorequire(self, catalog):
        return [("slot", self["needs"])] if "needs" in self else []

    def inspect(self, host):
        def remove():
            host.files.remove(os.path.join(FOLDER, self.name))
        if self["ensure"] == "absent":
            yield Change("ensure", "present", "absent", remove, assume=remove)
"""


def test_a_purge_spares_what_is_managed_or_needed_and_notifies(applier):
    source = f"FOLDER = {str(applier.folder)!r}\n{SLOT}"
    applier.write_in_site("modules/m/lib/pushcm/types/slot.py", source)
    for name in ("managed", "needed", "stray"):
        (applier.folder / name).touch()
    code = """slot { managed: needs => needed } exec { '/bin/true': refreshonly => true }
        resources { slot: purge => true, noop => %s, notify => Exec['/bin/true'] }"""

    assert applier.apply(code % "true").having("skipped") == ["Slot[stray]"]
    assert applier.converge(code % "false").having("changed") == ["Slot[stray]", "Exec[/bin/true]"]
    assert sorted(path.name for path in applier.folder.iterdir()) == ["managed", "needed"]
