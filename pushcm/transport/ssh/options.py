"""Settings as arguments to `asyncssh.connect`, leaving nothing for it to read by itself."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from asyncssh import encryption, kex, mac, public_key

from pushcm.diagnostics import error
from pushcm.transport.ssh.authentication import agent_path
from pushcm.transport.ssh.config import Settings
from pushcm.transport.ssh.host_keys import HostKeyCheck
from pushcm.transport.ssh.remote import KEEPALIVE_SECONDS, KEEPALIVES_MISSED


def connect_options(settings: Settings, host_key: HostKeyCheck) -> dict[str, Any]:
    gss = settings.flag("gssapiauthentication")
    return {
        "config": None,
        "host": settings.hostname,
        "port": settings.port,
        "username": settings.user,
        "login_timeout": 0,  # the connect deadline covers it
        "keepalive_interval": KEEPALIVE_SECONDS,
        "keepalive_count_max": KEEPALIVES_MISSED,
        # With no key trusted and none given, asyncssh puts each question to `Authentication`.
        "known_hosts": ([], [], host_key.revoked),
        "host_key_alias": settings.text("hostkeyalias"),
        "client_keys": None,
        "x509_trusted_certs": None,
        "public_key_auth": settings.flag("pubkeyauthentication", default=True),
        "password_auth": settings.flag("passwordauthentication", default=True),
        "kbdint_auth": settings.flag("kbdinteractiveauthentication", default=True),
        "gss_host": settings.hostname if gss else None,
        "gss_kex": gss and settings.flag("gssapikeyexchange"),
        "preferred_auth": settings.names("preferredauthentications")
        or ["gssapi-with-mic", "publickey", "keyboard-interactive", "password"],
        "agent_forwarding": _forwarded_agent(settings),
        "compression_algs": ["none"],  # frames are compressed where that pays
        **_algorithms(settings, host_key),
    }


def _forwarded_agent(settings: Settings) -> str | bool:
    if not settings.flag("forwardagent"):
        return False
    value = settings.options["forwardagent"][0]
    return agent_path(settings) if value == "yes" else settings.path(value)


def _algorithms(settings: Settings, host_key: HostKeyCheck) -> dict[str, list[str]]:
    def allowed(option: str, supported: Sequence[bytes], usual: Sequence[bytes]) -> list[str]:
        wanted = settings.names(option.lower()) or [name.decode() for name in usual]
        if common := [name for name in wanted if name.encode() in supported]:
            return common
        raise error("ssh-config", f"pushcm supports none of the {option}: {', '.join(wanted)}")

    ciphers = allowed(
        "Ciphers", encryption.get_encryption_algs(), encryption.get_default_encryption_algs()
    )
    host_keys = allowed(
        "HostKeyAlgorithms",
        public_key.get_certificate_algs() + public_key.get_public_key_algs(),
        public_key.get_default_certificate_algs() + public_key.get_default_public_key_algs(),
    )
    return {
        # AES-GCM costs less than half the processor time of ssh's first choice.
        "encryption_algs": sorted(ciphers, key=lambda name: "-gcm" not in name),
        "kex_algs": allowed("KexAlgorithms", kex.get_kex_algs(), kex.get_default_kex_algs()),
        "mac_algs": allowed("MACs", mac.get_mac_algs(), mac.get_default_mac_algs()),
        "server_host_key_algs": host_key.order(host_keys) or host_keys,
    }
