"""One try of a rollout's health check."""

from __future__ import annotations

from pushcm.applier import runner
from pushcm.applier.resource import Failure

OUTPUT_KEPT = 1 << 16


def check(command: str, timeout: float) -> dict[str, str | None]:
    try:
        completed = runner.run(
            ["/bin/sh", "-c", command],
            check=False,
            timeout=timeout,
            merge_errors=True,
            keep_locale=True,
            limit=OUTPUT_KEPT,
        )
    except runner.TimedOut:
        return {"problem": f"did not finish within {timeout:g} seconds"}
    except Failure as failure:
        return {"problem": f"did not start: {failure}"}
    return {"problem": None if completed.ok else f"{completed.ending}\n{completed.quoted()}"}
