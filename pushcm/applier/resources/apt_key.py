from __future__ import annotations

import re

from pushcm.applier.resource import Attribute, Change, Failure, Invalid, Resource, boolean, text
from pushcm.applier.text import encode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from pushcm.applier.host import Host
    from pushcm.applier.resource import Index, Reference

_KEYRINGS = ("/etc/apt/trusted.gpg", "/etc/apt/trusted.gpg.d")
_LISTING = ("--no-tty", "--with-colons", "--fingerprint", "--fingerprint", "--fixed-list-mode")
_QUIET = {"APT_KEY_DONT_WARN_ON_DANGEROUS_USAGE": "1"}


def _key_id(value: Any) -> str:
    found = re.fullmatch(r"(?:0X)?([0-9A-F]{8}|[0-9A-F]{16}|[0-9A-F]{40})", text(value).upper())
    if not found:
        raise Invalid("must be 8, 16 or 40 hexadecimal digits")
    return found.group(1)


def _source(value: Any) -> str:
    if not text(value).startswith(("/", "http://", "https://", "ftp://")):
        raise Invalid("must be an absolute path, or an http, https or ftp URL")
    return text(value)


class AptKey(Resource):
    """A key that apt trusts, as in puppetlabs-apt. The host needs `apt-key` and `gpg`.

    It comes after the `file` of its `source`. It can be purged.
    """

    type_name = "apt_key"
    attributes = {
        "id": Attribute("The fingerprint, which a new key must have.", _key_id, namevar=True),
        "ensure": Attribute("Whether it is there.", values=("present", "absent")),
        "content": Attribute("The key itself."),
        "source": Attribute("The key's file or URL.", _source),
        "server": Attribute(
            "The key server to ask, failing those.", default="keyserver.ubuntu.com"
        ),
        "options": Attribute("For gpg's `--keyserver-options`."),
        "refresh": Attribute("Fetches a key again once it has expired.", boolean, default=False),
        "weak_ssl": Attribute("Accepts any certificate for `source`.", boolean, default=False),
        "provider": Attribute("There is only one.", values=("apt_key",)),
    }
    #: They can only be read.
    refused = ("fingerprint", "long", "short", "expired", "expiry", "size", "type", "created")

    def validate(self) -> None:
        if "content" in self and "source" in self:
            raise Invalid("'content' and 'source' cannot go together", "source")

    def autorequire(self, catalog: Index) -> Iterator[Reference]:
        if (self["source"] or "").startswith("/"):
            yield "file", self["source"]

    def inspect(self, host: Host) -> Iterator[Change]:
        if "ensure" not in self:
            return
        keys = _keys_in(_listing(host))
        fingerprint = next((each for each in keys if each.endswith(self.name)), None)
        if self["ensure"] == "absent":
            if fingerprint:
                remove = ["apt-key", "del", fingerprint]
                yield Change("ensure", "present", "absent", lambda: host.run(remove, env=_QUIET))
        elif not fingerprint or (self["refresh"] and keys[fingerprint]):
            before = "expired" if fingerprint else "absent"
            yield Change("ensure", before, "present", lambda: self._add(host))

    def _add(self, host: Host) -> None:
        if "content" not in self and "source" not in self:
            options = ["--keyserver-options", self["options"]] if "options" in self else []
            asking = ["--no-tty", "--keyserver", self["server"], *options, "--recv-keys", self.name]
            host.run(["apt-key", "adv", *asking], env=_QUIET)
            return
        key = self._key(host)
        showing = ["apt-key", "adv", *_LISTING, "--import-options", "show-only", "--import"]
        offered = _keys_in(host.run(showing, input=key, env=_QUIET).output)
        if len(self.name) == 40 and self.name not in offered:
            raise Failure(f"the key has the fingerprint {', '.join(offered)}, not {self.name}")
        host.run(["apt-key", "add", "-"], input=key, env=_QUIET)

    def _key(self, host: Host) -> bytes:
        if "content" in self:
            return encode(self["content"])
        if self["source"].startswith("/"):
            key = host.files.read(self["source"])
            if key is None:
                raise Failure(f"the source does not exist: {self['source']}")
            return key
        from pushcm.applier.providers.download import download

        return download(self["source"], insecure=self["weak_ssl"]).read()

    @classmethod
    def instances(cls, host: Host) -> Iterator[Resource]:
        declared = tuple(each.name for each in host.declared("apt_key"))
        for key in _listing(host).replace("\npub:", "\n\0pub:").split("\0"):
            fingerprints = list(_keys_in(key))
            if fingerprints and not any(each.endswith(declared) for each in fingerprints):
                yield cls(fingerprints[0], {"id": fingerprints[0], "ensure": "absent"})


def _listing(host: Host) -> str:
    query = ["apt-key", "adv", *_LISTING, "--list-keys"]
    return host.cached("apt keys", lambda: host.run(query, env=_QUIET).output, watch=_KEYRINGS)


def _keys_in(listing: str) -> dict[str, bool]:
    """Each key's and subkey's fingerprint, and whether it has expired."""
    found = re.findall(r"(?m)^[ps]ub:([^:]*):.*\n(?:rvk:.*\n)*fpr:+(\w+):", listing)
    return {fingerprint: validity == "e" for validity, fingerprint in found}
