"""Made-up results, for the tests of each layout."""

from pushcm.diagnostics import Diagnostic
from pushcm.fleet.results import Change, HostResult, ResourceResult
from pushcm.report.review import review_of

HOSTILE = "</pre><script>document.title='owned'</script><img src=x> ``` \x1b[2J\r@team"


def edit(ref, old, new):
    diff = f"--- a\n+++ b\n@@ -1 +1 @@\n-{old}\n+{new}\n"
    return ResourceResult(ref, "changed", (Change("content", hash(old), hash(new)),), diff)


def web_host(number, *resources, **fields):
    name = f"web{number:02}"
    identity = {name: "<host>", f"10.0.0.{number}": "<address>"}
    return HostResult(name, list(resources), identity=identity, **fields)


def fleet_review(odd_text="drifted"):
    """Fifty hosts that share two changes, one of them drifted too, and two that are down."""
    hosts = [
        web_host(
            number,
            edit("File[/etc/motd]", "old", "new"),
            edit("File[/etc/app.conf]", "bind any", f"bind web{number:02} 10.0.0.{number}"),
            ResourceResult("Package[app]", "unchanged"),
        )
        for number in range(1, 51)
    ]
    hosts[6].resources.append(edit(f"File[/etc/{odd_text}]", odd_text, "managed"))
    for number in (51, 52):
        down = Diagnostic("refused", f"cannot connect to 10.0.0.{number}: {odd_text}")
        hosts.append(web_host(number, error=down, unreachable=True))
    return review_of(hosts, dry_run=True)
