"""The applier's side of the conversation. `pushcm.fleet.sessions.session` is the other.

The controller sends `{"do": NAME, ...}`, and the applier ends its reply with `{"done": ...}` or
`{"refused": [CODE, MESSAGE]}`. Before that, a run sends `{"results": [...]}` as it goes, and
`{"blob": SHA256}` for a file, which comes as data and then `{"blob_error": null or MESSAGE}`.
Other files may come first, each as `{"ahead": SHA256, "first": BOOLEAN}` and one piece of data.
Before a change that access depends on it sends `{"guarding": [...]}`, and waits for
`{"heard": true}`. The controller may send `{"stop": true}` at any time.
"""

from __future__ import annotations

import sys

from pushcm.applier.state import Refusal
from pushcm.applier.wire import WireError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from pushcm.applier.wire import Wire

#: Imported by name, so that a session is sent only the code that it uses.
FACTS_MODULE = "pushcm.applier.facts"
STANDING_MODULE = "pushcm.applier.standing"
RUN_MODULE = "pushcm.applier.run"
REVIEW_MODULE = "pushcm.applier.review"
GUARD_MODULE = "pushcm.applier.lockout.guard"
PROOF_MODULE = "pushcm.applier.lockout.proof"
HEALTH_MODULE = "pushcm.applier.health"
ROLLBACK_MODULE = "pushcm.applier.undo.rollback"
HOLDING_MODULE = "pushcm.applier.holding"


def main(wire: Wire) -> None:
    facts: dict[str, Any] = {}
    while True:
        request = wire.receive()
        if "do" not in request:
            continue  # a stop that came too late
        try:
            answer = _answer(request, facts, wire)
            facts = answer.get("facts", facts)
            _conclude(request["do"], answer, wire)
        except Refusal as refusal:
            wire.send({"refused": [refusal.code, str(refusal)]})


def _conclude(verb: str, answer: Any, wire: Wire) -> None:
    try:
        wire.send({"done": answer})
    except WireError as problem:
        raise Refusal("limit", f"the host's answer to '{verb}' would be {problem}") from None


def _answer(request: dict[str, Any], facts: dict[str, Any], wire: Wire) -> Any:
    verb = request["do"]
    if verb == "facts":
        return load(FACTS_MODULE).gather(request["request"])
    if verb == "standing":
        return load(STANDING_MODULE).standing()
    if verb == "run":
        return load(RUN_MODULE).run(request, facts, wire)
    if verb == "prove":
        return load(PROOF_MODULE).prove(request["run"], request["login_age"])
    if verb == "health":
        return load(HEALTH_MODULE).check(request["command"], request["timeout"])
    if verb == "rollback":
        return load(ROLLBACK_MODULE).roll_back(request, facts, wire)
    if verb == "hold":
        return load(HOLDING_MODULE).hold(request["user"], request["reason"])
    if verb == "release":
        return load(HOLDING_MODULE).release()
    raise Refusal("unknown-request", f"the applier cannot do '{verb}'")


def load(module: str) -> Any:
    __import__(module)
    return sys.modules[module]
