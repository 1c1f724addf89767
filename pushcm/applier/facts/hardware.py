"""Memory, processors, firmware, and whether the machine is virtual."""

from __future__ import annotations

import os

from pushcm.applier.facts.reading import assignments, present, read, sizes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_CHASSIS_TYPES = (
    "Other,,Desktop,Low Profile Desktop,Pizza Box,Mini Tower,Tower,Portable,Laptop,Notebook,"
    "Hand Held,Docking Station,All in One,Sub Notebook,Space-Saving,Lunch Box,Main System Chassis,"
    "Expansion Chassis,SubChassis,Bus Expansion Chassis,Peripheral Chassis,Storage Chassis,"
    "Rack Mount Chassis,Sealed-Case PC,Multi-system,CompactPCI,AdvancedTCA,Blade,Blade Enclosure,"
    "Tablet,Convertible,Detachable"
)
#: What the firmware's vendor or product holds, and Facter's name for that hypervisor.
_HYPERVISORS = (
    ("Google", "gce"),
    ("VMware", "vmware"),
    ("VirtualBox", "virtualbox"),
    ("Parallels", "parallels"),
    ("Virtual Machine", "hyperv"),
    ("HVM domU", "xenhvm"),
    ("RHEV Hypervisor", "rhev"),
    ("oVirt Node", "ovirt"),
    ("BHYVE", "bhyve"),
    ("KVM", "kvm"),
    ("QEMU", "kvm"),
    ("OpenStack", "kvm"),
    ("Amazon EC2", "kvm"),
    ("Bochs", "bochs"),
)
_CONTAINERS = {
    "docker": "docker",
    "lxc": "lxc",
    "lxc-libvirt": "lxc",
    "podman": "podman",
    "systemd-nspawn": "systemd_nspawn",
}


def memory() -> dict[str, Any]:
    lines = assignments(read("/proc/meminfo"), ":")

    def amount(*names: str) -> int:
        return sum(int(lines.get(name, "0").split()[0]) * 1024 for name in names)

    available = amount("MemAvailable") or amount("MemFree", "Buffers", "Cached")
    kinds = {
        "swap": _usage(amount("SwapTotal"), amount("SwapFree")),
        "system": _usage(amount("MemTotal"), available),
    }
    return present({"memory": present(kinds)})


def _usage(total: int, available: int) -> dict[str, Any]:
    if not total:
        return {}
    used = total - available
    return {"capacity": f"{used / total:.2%}", **sizes(available=available, total=total, used=used)}


def processors(facts: dict[str, Any]) -> dict[str, Any]:
    found = parse_cpuinfo(read("/proc/cpuinfo")) or {"count": os.cpu_count()}
    # Facter reports `uname -p`, which knows the answer only where the distribution patched it.
    system = facts["os"]
    is_patched = system["family"] in ("RedHat", "Suse") or system["name"] in ("Ubuntu", "Linuxmint")
    return {"processors": {**found, "isa": system["hardware"] if is_patched else "unknown"}}


def parse_cpuinfo(text: str) -> dict[str, Any]:
    blocks = (assignments(block, ":") for block in text.split("\n\n"))
    cpus = [block for block in blocks if "processor" in block]
    if not cpus:
        return {}
    sockets = len({cpu.get("physical id") for cpu in cpus})
    cores = int(cpus[0].get("cpu cores") or len(cpus) // sockets)
    megahertz = float(cpus[0].get("cpu MHz") or 0)
    speed = f"{megahertz / 1000:.2f} GHz" if megahertz >= 1000 else f"{megahertz:.2f} MHz"
    return present(
        {
            "cores": cores,
            "count": len(cpus),
            "models": [cpu["model name"] for cpu in cpus if "model name" in cpu],
            "physicalcount": sockets,
            "speed": speed if megahertz else None,
            "threads": max(1, int(cpus[0].get("siblings") or cores) // cores),
        }
    )


def firmware() -> dict[str, Any]:
    dmi = read_dmi("/sys/class/dmi/id")
    container, hypervisor = _container(), hypervisor_of(dmi) or _xen_role()
    virtual = container or hypervisor or "physical"
    return present(
        {
            "dmi": dmi,
            "hypervisors": {name: {} for name in (hypervisor, container) if name},
            "is_virtual": virtual not in ("physical", "xen0"),
            "virtual": virtual,
        }
    )


def read_dmi(folder: str) -> dict[str, Any]:
    def group(**files: str) -> dict[str, Any]:
        return present({name: read(f"{folder}/{file}") for name, file in files.items()})

    chassis_types = {str(code): name for code, name in enumerate(_CHASSIS_TYPES.split(","), 1)}
    chassis_type = chassis_types.get(read(f"{folder}/chassis_type"))
    return present(
        {
            "bios": group(release_date="bios_date", vendor="bios_vendor", version="bios_version"),
            "board": group(
                asset_tag="board_asset_tag",
                manufacturer="board_vendor",
                product="board_name",
                serial_number="board_serial",
            ),
            "chassis": present({**group(asset_tag="chassis_asset_tag"), "type": chassis_type}),
            "manufacturer": read(f"{folder}/sys_vendor"),
            "product": group(
                name="product_name", serial_number="product_serial", uuid="product_uuid"
            ),
        }
    )


def hypervisor_of(dmi: dict[str, Any]) -> str | None:
    product = dmi.get("product", {}).get("name", "")
    if ".metal" in product:  # a cloud's bare machine
        return None
    described = f"{dmi.get('manufacturer')} {dmi.get('bios', {}).get('vendor')} {product}"
    return next((name for sign, name in _HYPERVISORS if sign in described), None)


def _xen_role() -> str | None:
    if not os.path.exists("/proc/xen"):
        return None
    return "xen0" if "control_d" in read("/proc/xen/capabilities") else "xenu"


def _container() -> str | None:
    declared = assignments(read("/proc/1/environ").replace("\0", "\n")).get("container")
    declared = declared or read("/run/systemd/container")
    if declared in _CONTAINERS:
        return _CONTAINERS[declared]
    cgroups = read("/proc/1/cgroup")
    if "/docker" in cgroups or os.path.exists("/.dockerenv"):
        return "docker"
    if os.path.exists("/proc/vz") and not os.path.exists("/proc/bc"):
        return "openvzve"
    return "lxc" if "/lxc" in cgroups else None
