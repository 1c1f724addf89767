"""Soaks the applier in a scratch folder: `python -m tests.bench.soak execs|kills [COUNT]`.

execs  Applies COUNT (1,000) commands with piped guards, then twice more. No run may hang.
kills  Kills the applier COUNT (200) times at random moments. Each file must be wholly old or
       wholly new, and one more apply must converge with every refresh done.
"""

import asyncio
import os
import random
import signal
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from tests.support.applier import PYTHONS, Applier, declare

FILES = 8


def guarded_execs(applier, count=1000):
    payload = applier.payload(
        *(
            declare(
                "exec",
                f"echo {number} >> log",
                unless=f"cat log | grep -qx {number}",
                path="/usr/bin:/bin",
                cwd=applier.folder,
            )
            for number in range(count)
        )
    )
    for expected in ("changed", "unchanged", "unchanged"):
        began = time.monotonic()
        report = asyncio.run(asyncio.wait_for(applier.run(payload), count))
        assert len(report.having(expected)) == count, report.error
        print(f"{count} guarded execs {expected} in {time.monotonic() - began:.1f} s")


def content(generation, number):
    return f"{generation} {number}\n" * 5000


def generation_payload(applier, generation):
    """Each file has a subscriber that copies it, as a service would load it."""
    folder = applier.folder
    resources = [declare("exec", f"echo $PPID > {folder}/pid", provider="shell")]
    for number in range(FILES):
        resources.append(declare("file", folder / f"{number}", content=content(generation, number)))
    for number in range(FILES):
        copy = f"/bin/cp {folder}/{number} {folder}/{number}.loaded"
        resources.append(
            declare("exec", copy, refreshonly=True, subscribe=f"File[{folder}/{number}]")
        )
    return applier.payload(*resources)


async def run_and_kill(applier, payload, delay):
    """Kills the applier `delay` seconds into its run, and says whether that cut the run short."""
    pid_file = applier.folder / "pid"
    pid_file.write_text("")

    async def kill(session):
        async with asyncio.timeout(60):
            while not pid_file.read_text():
                await asyncio.sleep(0.0005)
        await asyncio.sleep(delay)
        with suppress(ProcessLookupError):  # its session stays open until this returns
            os.kill(int(pid_file.read_text()), signal.SIGKILL)

    return bool((await applier.run(payload, meanwhile=kill)).error)


def random_kills(applier, count=200):
    chance, cut_short = random.Random(7), 0
    first = asyncio.run(applier.run(generation_payload(applier, 0)))
    span = sum(resource.seconds for resource in first.resources)
    for generation in range(1, count + 1):
        payload = generation_payload(applier, generation)
        cut_short += asyncio.run(run_and_kill(applier, payload, chance.uniform(0, span)))
        for number in range(FILES):
            whole = (content(generation - 1, number), content(generation, number))
            assert (applier.folder / f"{number}").read_text() in whole
        report = asyncio.run(applier.run(payload))
        assert report.result.status == "changed", report
        for number in range(FILES):
            assert (applier.folder / f"{number}.loaded").read_text() == content(generation, number)
    litter = len(os.listdir(applier.folder)) - 2 * FILES - 1
    print(f"{count} kills, {cut_short} in mid-run: no torn file or lost refresh; {litter} strays")


def main(name, *count):
    with tempfile.TemporaryDirectory() as scratch:
        applier = Applier(PYTHONS[0], Path(scratch))
        os.environ["PUSHCM_STATE_DIR"] = str(applier.state)
        {"execs": guarded_execs, "kills": random_kills}[name](applier, *map(int, count))


if __name__ == "__main__":
    main(*sys.argv[1:])
