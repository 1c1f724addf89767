from __future__ import annotations

from pushcm.applier.resource import Attribute, Resource, boolean
from pushcm.applier.resources.file import File, backup_value

_PASSED_TO_FILE = (
    "path owner group mode replace show_diff validate_cmd "
    "seluser selrole seltype selrange selinux_ignore_defaults"
)


class ConcatFile(Resource):
    """A file joined from `concat_fragment` resources, as in puppetlabs-concat.

    The controller does the joining, and the host is sent a `file`.
    """

    type_name = "concat_file"
    attributes = {
        **{name: File.attributes[name] for name in _PASSED_TO_FILE.split()},
        "ensure": Attribute(
            "Whether the file exists.", values=("present", "absent"), default="present"
        ),
        "backup": Attribute("As for `file`.", backup_value, default="puppet"),
        "order": Attribute(
            "How the fragments' `order` is compared. Equal ones go by name.",
            values=("alpha", "numeric"),
            default="numeric",
        ),
        "ensure_newline": Attribute("Ends every fragment with a newline.", boolean, default=False),
        "create_empty_file": Attribute(
            "If false, a file with no fragments is absent.", boolean, default=True
        ),
        "format": Attribute(
            "Merges the fragments as data, if not `plain`.",
            values=("plain", "yaml", "json", "json-array", "json-pretty", "json-array-pretty"),
            default="plain",
        ),
        "force": Attribute(
            "Where merged data disagree, keeps the earlier value.", boolean, default=False
        ),
    }
