"""How often a run waits for the network. Needs root: `python -m tests.bench.round_trips`.

A relay on loopback holds everything back for half of the latency in each direction. Each piece that
it carries is stamped one later than the latest that had reached its sender, so the last stamp is
the longest chain of waits, however busy the machine is. TCP's own handshake would add one.
"""

import asyncio
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from tests.bench.measuring import measure, pushcm_command
from tests.lab import Lab
from tests.support.site_files import write_site

LATENCY = 0.1


class Relay:
    def __init__(self, address):
        self._address = address
        self.reached = {"host": 0, "controller": 0}

    async def serve(self, from_controller, to_controller):
        from_host, to_host = await asyncio.open_connection(self._address, 22)
        await asyncio.gather(
            self._carry(from_controller, "controller", to_host, "host"),
            self._carry(from_host, "host", to_controller, "controller"),
        )

    async def _carry(self, reader, sender, writer, receiver):
        def deliver(data, stamp):
            self.reached[receiver] = max(self.reached[receiver], stamp)
            writer.write(data)

        loop = asyncio.get_running_loop()
        with suppress(ConnectionError):
            while data := await reader.read(1 << 20):
                loop.call_later(LATENCY / 2, deliver, data, self.reached[sender] + 1)
        await asyncio.sleep(LATENCY)
        writer.close()


def files(count):
    return f'{count}.each |$n| {{ file {{ "/srv/{count}-${{n}}": content => "${{n}}" }} }}'


def sources(count):
    return f"file {{ '/srv/{count}': source => 'puppet:///modules/m/{count}', recurse => true }}"


ROWS = [
    ("plan, 10 files", "plan", files(10)),
    ("apply, 10 files", "apply", files(10)),
    ("apply, 1,000 files", "apply", files(1000)),
    ("the same again", "apply", files(1000)),
    ("plan, 100 sources of 80 KiB", "plan", sources(100)),
    ("apply, 1 source of 80 KiB", "apply", sources(1)),
    ("apply, 100 sources of 80 KiB", "apply", sources(100)),
    ("the same again", "apply", sources(100)),
]


async def run_rows(lab, site):
    relay = Relay(lab.host("host1").address)
    async with await asyncio.start_server(relay.serve, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        detour = f"HostName 127.0.0.1\nPort {port}\nHostKeyAlias host1\n"
        write_site(site, {"ssh_config": detour + lab.ssh_config.read_text()})
        for label, command, code in ROWS:
            relay.reached = dict.fromkeys(relay.reached, 0)
            options = ["host1", "--execute", code, "--ssh-config", "ssh_config", "--site", "."]
            start = time.perf_counter()
            await asyncio.to_thread(measure, [*pushcm_command(), command, *options], site, 300)
            trips, seconds = relay.reached["controller"] / 2, time.perf_counter() - start
            print(f"{label:30} {trips:5.1f} round trips {seconds:5.1f} s", flush=True)
            await asyncio.sleep(LATENCY * 3)


def main():
    lab = Lab(f"bench-trips-{os.getpid()}")
    try:
        lab.up(1)
        with tempfile.TemporaryDirectory() as folder:
            site = Path(folder)
            names = [f"modules/m/files/{count}/{n}" for count in (1, 100) for n in range(count)]
            write_site(site, {name: os.urandom(40 << 10).hex() for name in names})
            asyncio.run(run_rows(lab, site))
    finally:
        lab.down()


if __name__ == "__main__":
    main()
