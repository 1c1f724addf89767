from __future__ import annotations

from pushcm.applier.resource import Attribute, Change, Resource

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from pushcm.applier.host import Host


class LoginctlUser(Resource):
    """Whether a user's services run while the user is logged out, as in puppet-systemd."""

    type_name = "loginctl_user"
    attributes = {
        "name": Attribute("The user.", namevar=True),
        "linger": Attribute("Whether they do.", values=("enabled", "disabled")),
        "provider": Attribute("There is only one.", values=("ruby",)),
    }

    def inspect(self, host: Host) -> Iterator[Change]:
        lingers = host.files.exists(f"/var/lib/systemd/linger/{self.name}")
        state = "enabled" if lingers else "disabled"
        if self["linger"] not in (None, state):
            argv = ["loginctl", "disable-linger" if lingers else "enable-linger", "--", self.name]
            yield Change("linger", state, self["linger"], lambda: host.run(argv))
