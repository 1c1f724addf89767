"""The kinds of OpenSSH's public keys."""

from __future__ import annotations

from pushcm.applier.resource import text

_SHORT_NAMES = {
    "dsa": "ssh-dss",
    "rsa": "ssh-rsa",
    "ed25519": "ssh-ed25519",
    "ecdsa-sk": "sk-ecdsa-sha2-nistp256@openssh.com",
    "ed25519-sk": "sk-ssh-ed25519@openssh.com",
}
KEY_TYPES = (*_SHORT_NAMES.values(), *(f"ecdsa-sha2-nistp{bits}" for bits in (256, 384, 521)))
CERTIFICATE_TYPES = tuple(f"{name}-cert-v01@openssh.com" for name in KEY_TYPES if "@" not in name)
TYPE_DOC = "The kind of key. `rsa`, `dsa`, `ed25519`, `ecdsa-sk` and `ed25519-sk` are short names."


def key_type(value: object) -> str:
    return _SHORT_NAMES.get(text(value), text(value))
