"""Decrypts hiera-eyaml's `ENC[PKCS7,...]`."""

from __future__ import annotations

import base64
import os
import re
import warnings
from typing import TYPE_CHECKING, Any

from pushcm.compiler.hiera.interpolation import interpolate, map_strings
from pushcm.compiler.hiera.search import Search
from pushcm.diagnostics import PushcmError, error
from pushcm.language.values import Value

if TYPE_CHECKING:
    from pushcm.compiler.compiler import Compiler

_ENCRYPTED = re.compile(r"ENC\[(?:(\w+),)?([A-Za-z0-9+/=\s]+)\]")


def decrypt_value(value: Value, options: dict[str, Value], search: Search) -> Value:
    """The value decrypted, then interpolated. Whatever was decrypted is noted as a secret."""
    context = search.context

    def plain_text(found: re.Match[str]) -> str:
        if found[1] not in (None, "PKCS7"):
            raise error("unsupported", f"eyaml's {found[1]} is not supported, only PKCS7")
        secret = context.per_process(_Keyring).decrypt(found[2], options)
        context.note_secret(secret.rstrip("\r\n"))
        return secret

    def reveal(text: str) -> Value:
        revealed, count = _ENCRYPTED.subn(plain_text, text)
        if not count:
            return interpolate(text, search)
        revealed = revealed.removesuffix("\n").removesuffix("\r")
        if "%{" not in revealed:
            return revealed
        try:
            expanded = interpolate(revealed, search)
        except PushcmError:  # Its message would quote a part of the secret.
            raise error("hiera-interpolation", "a %{...} in this decrypted value fails") from None
        context.note_secret(expanded)
        return expanded

    return map_strings(value, reveal)


class _Keyring:
    """Loading a key takes far longer than using it, so both results are kept."""

    def __init__(self, compiler: Compiler) -> None:
        self._site = compiler.site
        self._world = compiler.world
        self._pairs: dict[tuple[bytes, bytes], tuple[Any, Any]] = {}
        self._plain: dict[tuple[str, bytes], str] = {}

    def decrypt(self, encoded: str, options: dict[str, Value]) -> str:
        settings = self._site.settings
        private = self._pem("private", settings.eyaml_private_key, options)
        if (encoded, private) not in self._plain:
            public = self._pem("public", settings.eyaml_public_key, options)
            if (private, public) not in self._pairs:
                self._pairs[private, public] = _load_pair(private, public)
            self._plain[encoded, private] = _decrypt(encoded, *self._pairs[private, public])
        return self._plain[encoded, private]

    def _pem(self, half: str, setting: os.PathLike[str] | None, options: dict[str, Value]) -> bytes:
        variable = options.get(f"pkcs7_{half}_key_env_var")
        if not setting and variable and str(variable) in os.environ:
            return os.fsencode(os.environ[str(variable)])
        named = str(options.get(f"pkcs7_{half}_key", f"keys/{half}_key.pkcs7.pem"))
        path = self._site.root / (setting or named)
        if not self._world.is_file(path):
            hint = f"set 'eyaml_{half}_key' in pushcm.yaml to where it is on this machine"
            raise error("eyaml", f"eyaml's {half} key {path} cannot be found", hint=hint)
        return self._world.read_bytes(path)


def _load_pair(private: bytes, public: bytes) -> tuple[Any, Any]:
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    try:
        # Older versions of eyaml wrote certificates with the serial number 0, which warns.
        with warnings.catch_warnings(action="ignore"):
            return x509.load_pem_x509_certificate(public), load_pem_private_key(private, None)
    except (ValueError, TypeError):
        message = "eyaml's keys must be a PEM certificate and a PEM key without a passphrase"
        raise error("eyaml", message) from None


def _decrypt(encoded: str, certificate: Any, key: Any) -> str:
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.serialization.pkcs7 import pkcs7_decrypt_der

    try:
        with warnings.catch_warnings(action="ignore"):
            plain = pkcs7_decrypt_der(base64.b64decode(encoded), certificate, key, [])
    except (ValueError, TypeError, LookupError, UnsupportedAlgorithm):
        message = "this value cannot be decrypted: it is damaged, or was made for another key"
        raise error("eyaml", message) from None
    return plain.decode(errors="surrogateescape")
