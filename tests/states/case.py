"""A case of cases/*.txt, and Puppet's record of it. README.md gives the format."""

import base64
import hashlib
import json
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.debs import hand_in

HERE = Path(__file__).parent
RECORDS = HERE / "records"
HOST = "host1"
DEBIAN_MODULES = Path("/usr/share/puppet/modules")
TIMEOUT = 300


@dataclass
class Case:
    name: str
    topic: str
    systemd: bool = False
    debian_modules: bool = False
    debs: tuple = ()
    intent: dict = field(default_factory=lambda: {"exit": "2,0", "failed": "0", "skipped": "0"})
    files: dict = field(default_factory=dict)

    def site(self):
        site = {"inventory.yaml": f"hosts:\n  {HOST}: {{}}\n".encode()}
        if self.debian_modules:
            site["environment.conf"] = f"modulepath = modules:{DEBIAN_MODULES}\n".encode()
        scripts = ("setup.sh", "observe.sh")
        return site | {path: data for path, data in self.files.items() if path not in scripts}

    def set_up(self, host):
        if self.debs:
            hand_in(host, self.debs)
        inside(host, "bash", "-ec", f"cd /srv\n{self._script('setup.sh')}")

    def state(self, host):
        snapshot = (HERE / "snapshot.py").read_text()
        done = inside(host, "python3", "-IS", "-c", snapshot, self._script("observe.sh"))
        return json.loads(done.stdout)

    def digest(self):
        own = repr((self.systemd, self.debian_modules, self.files))
        return hashlib.sha256(own.encode()).hexdigest()[:20]

    def record(self):
        """None if there is none of the case as it is now."""
        path = RECORDS / f"{self.name}.json"
        record = json.loads(path.read_text()) if path.exists() else {}
        return record if record.get("digest") == self.digest() else None

    def save(self, record):
        text = json.dumps(record, indent=1)
        one_line_a_resource = re.sub(r'\[\s+("\w+"(?:,\s+"\w+")*)\s+\]', _joined, text)
        (RECORDS / f"{self.name}.json").write_text(one_line_a_resource + "\n")

    def _script(self, name):
        return (HERE / "prelude.sh").read_text() + self.files.get(name, b"").decode()


def _joined(found):
    return f"[{' '.join(found[1].split())}]"


def inside(host, *command, stdin=b""):
    done = subprocess.run(host.inside(*command), input=stdin, capture_output=True, timeout=TIMEOUT)
    assert done.returncode == 0, (done.stdout + done.stderr)[-2000:].decode(errors="replace")
    return done


def parse_case(text, topic):
    marker, _, body = text.partition("\n")
    name, *options = marker.split()
    case = Case(name, topic)
    for option in options:
        key, _, value = option.partition("=")
        if option == "systemd":
            case.systemd = True
        elif option == "modules=debian":
            case.debian_modules = True
        elif key == "debs":
            case.debs = tuple(value.split(","))
        else:
            assert key in case.intent, f"case {name}: unknown option {option}"
            case.intent[key] = value
    for section in re.split(r"(?m)^--- (?=\S)", f"manifests/site.pp\n{body}"):
        heading, _, content = section.partition("\n")
        path = heading.strip().removesuffix(" base64")
        data = content.rstrip("\n").encode() + b"\n"
        case.files[path] = data if path == heading.strip() else base64.b64decode(data)
    return case


def load_cases():
    cases = [
        parse_case(text, topic.stem)
        for topic in sorted((HERE / "cases").glob("*.txt"))
        for text in re.split(r"(?m)^=== ", topic.read_text(encoding="utf-8"))[1:]
    ]
    assert len({case.name for case in cases}) == len(cases), "two cases share a name"
    return cases
