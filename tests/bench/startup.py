"""How soon `pushcm --help` answers: `python -m tests.bench.startup`."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

RUNS = 21


def seconds_for(command):
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def main():
    pushcm = Path(sys.executable).with_name("pushcm")
    for label, command in [
        ("python -c pass", [sys.executable, "-c", "pass"]),
        ("pushcm --help", [pushcm, "--help"]),
        ("pushcm apply --help", [pushcm, "apply", "--help"]),
    ]:
        times = [seconds_for(command) for _ in range(RUNS)]
        print(f"{label:20} {statistics.median(times):.3f} s, the median of {RUNS} runs")


if __name__ == "__main__":
    main()
