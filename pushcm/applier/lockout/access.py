"""Which resources a login depends on. The controller asks too, to know whether to send a guard."""

from __future__ import annotations

import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SSHD, SUDO, PAM, FIREWALL = "sshd", "sudo", "PAM", "the firewall"
LOGIN, TAGGED = "the login user", "a resource tagged pushcm_access"

#: Each is the start of a path below /etc or /usr/local/etc.
_CONFIGURATION = {
    SSHD: "ssh/sshd_config ssh/ssh_host_ default/ssh sysconfig/sshd hosts.allow hosts.deny "
    "systemd/system/ssh crypto-policies",
    SUDO: "sudo",
    PAM: "pam. security/ nsswitch.conf nologin shells sssd/ nslcd.conf authselect",
    FIREWALL: "nftables iptables ufw default/ufw firewalld ferm shorewall sysconfig/iptables "
    "sysconfig/ip6tables sysconfig/nftables",
    LOGIN: "passwd shadow group gshadow profile bash.bashrc bashrc environment",
}
_BELOW_ETC = [
    (f"/etc/{start}", concern)
    for concern, starts in _CONFIGURATION.items()
    for start in starts.split()
]
_STARTS = tuple(start for start, _ in _BELOW_ETC)
_IN_A_HOME = r"\.ssh|\.(?:bash|zsh|t?csh|ksh)(?:rc|env|_profile)|\.profile|\.pam_environment"
_IN_ANY_HOME = re.compile(rf"^/(?:root|home(?:/[^/]+)?)?$|/(?:{_IN_A_HOME})(?:/|$)")
_SERVICES = {
    SSHD: r"(?:open)?sshd?",
    PAM: r"sssd|nslcd",
    FIREWALL: r"nftables|ip6?tables|(?:netfilter|iptables)-persistent|ufw|firewalld|ferm|shorewall",
}
_COMMANDS = {
    FIREWALL: rf"nft|ipset|firewall-cmd|{_SERVICES[FIREWALL]}",
    SSHD: r"sshd|(?:systemctl|service|invoke-rc\.d|init\.d)\b.*\bssh",
    PAM: r"pam-auth-update|authselect|authconfig",
    LOGIN: r"usermod|userdel|deluser|g?passwd|chpasswd|chsh|chage|groupmod|groupdel",
}


class Login:
    """The account that the controller logs in to."""

    def __init__(self, name: str, home: str, groups: set[str]) -> None:
        self.name, self.home, self.groups = name, home.rstrip("/"), groups


def concern_of(type_name: str, parameters: dict[str, Any], login: Login | None) -> str | None:
    """What a change to the resource could break. Without `login`, for any user that it might be."""
    name = str(parameters.get("name"))
    if type_name == "service":
        unit = re.sub(r"\.(service|socket)$", "", name)
        return next((each for each, names in _SERVICES.items() if re.fullmatch(names, unit)), None)
    if type_name == "exec":
        return _concern_of_command(parameters, login)
    if type_name in ("user", "ssh_authorized_key"):
        if not login or login.name == (name if type_name == "user" else parameters.get("user")):
            return LOGIN
    elif type_name == "group":
        members = parameters.get("members") or ()
        return LOGIN if not login or name in login.groups or login.name in members else None
    elif type_name in ("firewall", "firewallchain") or type_name.startswith("firewalld_"):
        return FIREWALL
    elif type_name.startswith("sshd_config"):
        return SSHD
    path = parameters.get("path") or parameters.get("target")
    return concern_of_path(path, login) if isinstance(path, str) else None


def may_have_concerns_below(type_name: str, parameters: dict[str, Any]) -> bool:
    """Whether the resources that only the host can list may matter, though this one does not."""
    if type_name == "resources":
        return parameters.get("name") in ("user", "group", "ssh_authorized_key", "firewall")
    if parameters.get("recurse") in (None, False, "false"):
        return False
    folder = _from_etc(str(parameters.get("path"))) + "/"
    return any(start.startswith(folder) for start in _STARTS)


def concern_of_path(path: str, login: Login | None) -> str | None:
    setting = _from_etc(path) + "/"
    if setting.startswith(_STARTS):
        return next(concern for start, concern in _BELOW_ETC if setting.startswith(start))
    if setting.startswith("/etc/ssh/") and not re.search("/ssh_(config|known_hosts)", setting):
        return SSHD
    if not login:
        return LOGIN if _IN_ANY_HOME.search(path) else None
    # sshd refuses keys if the home, or a folder that leads to it, is open to others.
    leads_home = f"{login.home}/".startswith(f"{path.rstrip('/')}/")
    is_in_home = re.match(rf"{re.escape(login.home)}/(?:{_IN_A_HOME})(?:/|$)", path)
    return LOGIN if leads_home or is_in_home else None


def paths_in_command(parameters: dict[str, Any], login: Login | None) -> dict[str, str]:
    """The paths that an exec spells out and that access depends on, each with its concern."""
    named = re.findall(r"(?<![\w.~/-])/[\w.@+-][\w./@+-]*", _command_text(parameters))
    concerns = ((path.rstrip("/"), concern_of_path(path, login)) for path in named)
    return {path: concern for path, concern in concerns if concern}


def _concern_of_command(parameters: dict[str, Any], login: Login | None) -> str | None:
    text = _command_text(parameters)
    for concern, programs in _COMMANDS.items():
        if re.search(rf"\b(?:{programs})\b", text):
            return concern
    return next(iter(paths_in_command(parameters, login).values()), None)


def _command_text(parameters: dict[str, Any]) -> str:
    commands = [parameters.get(name) or "" for name in ("command", "refresh")]
    return "\n".join(each if isinstance(each, str) else " ".join(each) for each in commands)


def _from_etc(path: str) -> str:
    return path[len("/usr/local") :] if path.startswith("/usr/local/etc") else path.rstrip("/")
