"""Records what Puppet does with the cases: `python -m tests.states.record [NAME...]`.

With no name, it records those that are new or were edited. It needs root, and Debian's
puppet-module-* packages. Puppet runs only inside a lab host.
"""

import io
import json
import os
import sys
import tarfile

from tests.lab import Lab
from tests.states.case import DEBIAN_MODULES, HOST, RECORDS, inside, load_cases

ORACLE_DIR = "/var/tmp/oracle"  # on the host

# Puppet's own packages bundle these types; Debian ships them as separate modules.
CORE_MODULES = ("cron_core", "host_core", "sshkeys_core")

# Without the blocklist, Facter may ask a cloud's metadata address.
FACTER_CONF = 'facts: { blocklist: ["EC2", "GCE", "az_metadata", "cloud"] }\n'

REPORT_PROCESSOR = f"""
require 'json'
Puppet::Reports.register_report(:states) do
  def process
    File.write('{ORACLE_DIR}/report.json', JSON.generate(resource_statuses.transform_values {{ |s|
      if s.failed || s.failed_to_restart then 'failed'
      elsif s.skipped then 'skipped'
      elsif s.changed then 'changed'
      elsif s.out_of_sync then 'noop'
      else 'unchanged'
      end
    }}))
  end
end
"""

PUPPET_APPLY = f"""
cd {ORACLE_DIR}
rm -f report.json catalog/*.json
(cd /root && puppet apply --detailed-exitcodes --color=false --certname={HOST} \\
    --environmentpath={ORACLE_DIR}/environments --basemodulepath= \\
    --vendormoduledir={ORACLE_DIR}/vendor --libdir={ORACLE_DIR}/lib --reports=states \\
    --catalog_cache_terminus=json --client_datadir={ORACLE_DIR} \\
    {ORACLE_DIR}/environments/production/manifests </dev/null >{ORACLE_DIR}/log 2>&1)
printf '[%d, %s, %s]' $? "$(cat report.json || echo {{}})" "$(cat catalog/*.json || echo {{}})"
cat log >&2
"""


def oracle_archive(case):
    """All that Puppet needs on the host, to be unpacked in its root."""
    home = ORACLE_DIR.lstrip("/")
    files = {f"{home}/environments/production/{path}": data for path, data in case.site().items()}
    files[f"{home}/lib/puppet/reports/states.rb"] = REPORT_PROCESSOR.encode()
    files["etc/facter/facter.conf"] = FACTER_CONF.encode()
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", dereference=True) as archive:
        for path, data in files.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
        for module in CORE_MODULES:
            archive.add(DEBIAN_MODULES / module, f"{home}/vendor/{module}")
        if case.debian_modules:
            archive.add(DEBIAN_MODULES)
    return buffer.getvalue()


def generates(resource, ref):
    """Whether Puppet made up the resource `ref` on behalf of a declared one."""
    parameters = resource.get("parameters", {})
    path = str(parameters.get("path", resource["title"])).rstrip("/")
    match resource["type"]:
        case "Concat_file":
            return ref == f"File[{path}]"
        case "File" if parameters.get("recurse"):
            return ref.startswith(f"File[{path}/")
        case "Tidy":
            return ref == f"File[{path}]" or ref.startswith(f"File[{path}/")
        case "Resources":
            return ref.lower().startswith(f"{resource['title'].lower()}[")
    return False


def allowed_statuses(report, catalog):
    """For each declared resource in Puppet's report, what pushcm may say of it."""
    declared = {f"{each['type']}[{each['title']}]": each for each in catalog.get("resources", [])}
    generated = {ref: status for ref, status in report.items() if ref not in declared}
    allowed = {}
    for ref, status in report.items():
        if ref in declared:
            offspring = {generated[each] for each in generated if generates(declared[ref], each)}
            statuses = ["unchanged", "skipped"] if status == "noop" else [status]
            allowed[ref] = statuses + sorted(offspring - {"noop", "unchanged", *statuses})
    return allowed


def record_puppet(case):
    """The record, and Puppet's log."""
    lab, log = Lab(f"states-{os.getpid()}"), ""
    try:
        lab.up(1, "puppet", case.systemd)
        host = lab.host(HOST)
        case.set_up(host)
        record = {"digest": case.digest(), "start": case.state(host), "runs": []}
        inside(host, "tar", "-xC", "/", stdin=oracle_archive(case))
        for _ in range(2):
            done = inside(host, "sh", "-c", PUPPET_APPLY)
            status, report, catalog = json.loads(done.stdout)
            resources = allowed_statuses(report, catalog)
            record["runs"].append(
                {"exit": status, "resources": resources, "state": case.state(host)}
            )
            log += done.stderr.decode(errors="replace")
    finally:
        lab.down()
    return record, log


def outcome(record):
    statuses = [allowed[0] for allowed in record["runs"][0]["resources"].values()]
    return {
        "exit": ",".join(str(run["exit"]) for run in record["runs"]),
        "failed": str(statuses.count("failed")),
        "skipped": str(statuses.count("skipped")),
    }


def main(names):
    cases, failed = load_cases(), False
    for case in cases:
        if any(name in (case.name, case.topic) for name in names) or not (names or case.record()):
            record, log = record_puppet(case)
            if outcome(record) == case.intent:
                case.save(record)
                print(f"recorded {case.name}")
            else:
                failed = True
                print(f"{log}{case.name} expects {case.intent}, but Puppet gave {outcome(record)}")
    for path in RECORDS.glob("*.json"):
        if path.stem not in {case.name for case in cases}:
            path.unlink()
    return failed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
