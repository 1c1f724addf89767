"""Ruby's packages. Several versions of one gem may be installed at once."""

from __future__ import annotations

import re

from pushcm.applier.providers.packages.base import CHANGE_SECONDS, Manager, is_version
from pushcm.applier.providers.packages.versions import compare_gem

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


class Gem(Manager):
    def _list(self, *arguments: str) -> dict[str, list[str]]:
        """Lines such as `json (2.7.1 x86_64-linux, default: 2.6.1)`, the newest version first."""
        listing = self.host.run([self.program("gem"), "list", *arguments]).output
        return {
            name: [each.replace("default: ", "").split()[0] for each in versions.split(", ")][::-1]
            for name, versions in re.findall(r"(?m)^(\S+) \((.+)\)$", listing)
        }

    def versions(self) -> Sequence[str]:
        installed = self.host.cached(f"gem {self.program('gem')}", lambda: self._list("--local"))
        return installed.get(self.name, [])

    def compare(self, left: str, right: str) -> int:
        return compare_gem(left, right)

    def matches(self, version: str, wanted: str) -> bool:
        return all(self._meets(version, *condition) for condition in _conditions(wanted))

    def _meets(self, version: str, operator: str, bound: str) -> bool:
        if operator != "~>":
            return super().matches(version, operator + bound)
        numbers = re.split(r"\.?[A-Za-z]", bound)[0].split(".")
        *kept, raised = numbers[:-1] or numbers
        ceiling = ".".join([*kept, str(int(raised) + 1), "a"])
        return super().matches(version, f">={bound} <{ceiling}")

    def _repository(self) -> list[str]:
        source = self.package["source"] or ""
        return ["--source", source] if "://" in source and not source.startswith("file:") else []

    def newest(self) -> str | None:
        if self.package["source"] and not self._repository():
            query = [self.program("gem"), "specification", self._target(), "version"]
            return self.host.run(query).output.split()[-1].strip("'\"")
        only = [option for option in self.package["install_options"] if option == "--clear-sources"]
        offered = self._list("--remote", *only, *self._repository(), f"^{re.escape(self.name)}$")
        return offered[self.name][-1] if self.name in offered else None

    def _target(self) -> str:
        if not self.package["source"] or self._repository():
            return self.name
        return re.sub(r"^file:(//)?", "", self.source())

    def change(self, wanted: str) -> None:
        if wanted in ("absent", "purged"):
            options = ["--executables", "--all", *self.package["uninstall_options"]]
            arguments = ["uninstall", *options, self.name]
        else:
            options = [*self.package["install_options"], "--no-document", *self._repository()]
            if is_version(wanted):
                options += ["--version", ", ".join(map(" ".join, _conditions(wanted)))]
            # What follows `--` is for the gem's own build, so the name goes first.
            arguments = ["install", self._target(), *options]
        self.host.run([self.program("gem"), *arguments], timeout=CHANGE_SECONDS)


def _conditions(wanted: str) -> list[tuple[str, str]]:
    found = re.findall(r"([<>=!~]*)\s*([^\s,<>=]+)", wanted)
    return [(operator or "=", bound) for operator, bound in found]
