"""The applier's side of the conversation. `pushcm.fleet.session` is the other.

The controller sends `{"do": NAME, ...}`, and the applier ends its reply with `{"done": ...}` or
`{"refused": [CODE, MESSAGE]}`. Before that, a run sends `{"results": [...]}` as it goes, and
`{"blob": SHA256}` for a file, which comes as data and then `{"blob_error": null or MESSAGE}`.
The controller may send `{"stop": true}` at any time.
"""

from __future__ import annotations

import sys

from pushcm.applier.state import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from pushcm.applier.wire import Wire

#: Imported by name, so that a session that only gathers facts is never sent the engine.
FACTS_MODULE = "pushcm.applier.facts"
RUN_MODULE = "pushcm.applier.run"


def main(wire: Wire) -> None:
    facts: dict[str, Any] = {}
    while True:
        request = wire.receive()
        try:
            if request.get("do") == "facts":
                answer = _load(FACTS_MODULE).gather(request["request"])
                facts = answer["facts"]
            elif request.get("do") == "run":
                answer = _load(RUN_MODULE).run(request, facts, wire)
            else:
                continue  # a stop that came too late
        except Refusal as refusal:
            wire.send({"refused": [refusal.code, str(refusal)]})
        else:
            wire.send({"done": answer})


def _load(module: str) -> Any:
    __import__(module)
    return sys.modules[module]
