"""Hands Debian packages to a lab host, which has no route out, from this machine's apt."""

import hashlib
import subprocess
import tempfile
from pathlib import Path

from tests.lab.image import build_image
from tests.lab.machine import HOME, run


def hand_in(host, names):
    """Unpacks the packages and what they need. Their scripts, which take seconds, are not run."""
    with open(_bundle(names), "rb") as bundle:
        unpack = host.inside("tar", "-xC", "/", "--keep-directory-symlink", "--skip-old-files")
        subprocess.run(unpack, stdin=bundle, check=True)
    host.run("ldconfig")


def _bundle(names):
    image = build_image("plain")
    digest = hashlib.sha256(" ".join([image.name, *names]).encode()).hexdigest()[:8]
    bundle = HOME / "images" / f"debs-{digest}.tar"
    if not bundle.exists():
        with tempfile.TemporaryDirectory(dir=bundle.parent) as scratch:
            run(
                *["apt-get", "install", "--yes", "--download-only", "--no-install-recommends"],
                *["-o", f"Dir::State::status={image}/root/var/lib/dpkg/status"],
                *["-o", f"Dir::Cache={scratch}", "-o", f"Dir::Cache::archives={scratch}"],
                *["-o", "Debug::NoLocking=true", *names],
            )
            for deb in Path(scratch).glob("*.deb"):
                run("dpkg-deb", "--extract", deb, f"{scratch}/root")
            run("tar", "-cf", f"{scratch}/bundle", "-C", f"{scratch}/root", ".")
            Path(scratch, "bundle").rename(bundle)
    return bundle
