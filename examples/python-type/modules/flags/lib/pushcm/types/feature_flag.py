import json

from pushcm.applier.resource import Attribute, Change, Failure, Resource, absolute_path, boolean


class FeatureFlag(Resource):
    """One switch in a JSON file. It comes after the `file`."""

    type_name = "feature_flag"
    attributes = {
        "name": Attribute("The switch.", namevar=True),
        "ensure": Attribute("Whether it is set.", values=("present", "absent"), default="present"),
        "enabled": Attribute("Whether it is on.", boolean, default=False),
        "path": Attribute("The file.", absolute_path, required=True),
    }

    def autorequire(self, catalog):
        yield "file", self["path"]

    def inspect(self, host):
        try:
            flags = json.loads(host.files.read_text(self["path"]) or "{}")
        except ValueError as problem:
            raise Failure(f"{self['path']} is not JSON: {problem}") from None
        current = flags.pop(self.name, None)
        wanted = self["enabled"] if self["ensure"] == "present" else None
        if wanted is not None:
            flags[self.name] = wanted

        def save():
            host.files.write_text(self["path"], json.dumps(flags, sort_keys=True) + "\n")

        if current != wanted:
            yield Change("enabled", current, wanted, save, assume=save)
