"""A host is not trusted. The hosts here are scripts that send set messages over a real channel."""

import asyncio
import hashlib
import json

import pytest

from pushcm.fleet.results import HostResult
from pushcm.fleet.sessions import answers
from pushcm.fleet.sessions.blobs import BlobSender
from pushcm.fleet.sessions.session import HostSession, RunIdentity
from pushcm.transport import Connector, Endpoint
from tests.support.applier import applier, declare  # noqa: F401

SCRIPTED_HOST = """
import itertools, json

def main(wire):
    wire.receive()
    wire.send({"done": {"facts": {}, "external": {}, "overrides": {}, "warnings": []}})
    wire.receive()
    *once, repeated = json.loads(%r)
    for message in itertools.chain(once, itertools.repeat(repeated)):
        wire.send(message)
"""
CHANGED = {
    "step": 0,
    "child": None,
    "status": "changed",
    "changes": [],
    "diff": "",
    "message": "",
    "warnings": [],
    "seconds": 0.0,
}


async def run_against(messages, payload, folder):
    (folder / "scripted.py").write_text(SCRIPTED_HOST % json.dumps(messages))
    connector, result = Connector(), HostResult("localhost")
    plugins = {"scripted": folder / "scripted.py"}
    session = HostSession(await connector.open(Endpoint("localhost"), "scripted", plugins), "a")
    await session.run(payload, result, dry_run=True, identity=RunIdentity("1", "tess"))
    await connector.close()
    return result


@pytest.mark.parametrize(
    ("messages", "words"),
    [
        ([{"blob": "/etc/passwd"}], "not in its payload"),
        ([{"blob": ["unhashable"]}], "not in its payload"),
        ([{"results": []}], "no part of a run"),
        ([{"results": [0]}], "out of turn"),
        ([{"results": [CHANGED | {"status": ["fine"]}]}], "unknown status"),
        ([{"results": [CHANGED | {"changes": [[1]]}]}], "malformed change"),
        ([{"results": [CHANGED | {"message": 1}]}], "wrong type"),
        ([{"results": [0]}, {"results": [CHANGED | {"child": "x"}] * 100}], "MiB of results"),
        ([{"refused": ["\x1b[2J", "x"]}], "malformed message"),
        ([{"done": {"finished": True}}], "too few results"),
    ],
)
def test_garbage_fails_the_host(applier, monkeypatch, messages, words):  # noqa: F811
    monkeypatch.setattr(answers, "CHARACTER_LIMIT", 1 << 20)
    payload = applier.payload(declare("notify", "a"))
    result = asyncio.run(run_against(messages, payload, applier.folder))
    assert (result.status, result.error.code) == ("failed", "host-garbage")
    assert words in result.error.message


def test_many_large_files_cost_few_requests(applier, monkeypatch):  # noqa: F811
    contents = {f"{n:02}": hashlib.shake_128(bytes([n])).hexdigest(40_000) for n in range(80)}
    for name, content in contents.items():
        applier.write_in_site(f"modules/m/files/tree/{name}", content)
    target, requests, send = applier.folder / "tree", [], BlobSender.send
    monkeypatch.setattr(BlobSender, "send", lambda *given: requests.append(1) or send(*given))
    tree = declare("file", target, source="puppet:///modules/m/tree", recurse=True)
    payload = applier.payload(tree)

    applier.write_in_site("modules/m/files/tree/05", "edited")  # It comes ahead of need.
    failed = [each for each in asyncio.run(applier.run(payload)).resources if each.message]
    assert len(failed) == 1 and "changed during the run" in failed[0].message
    del contents["05"]
    assert {path.name: path.read_text() for path in target.iterdir()} == contents
    assert len(requests) == 4


def test_a_large_file_streams_only_to_a_host_that_lacks_it(applier):  # noqa: F811
    content = hashlib.shake_128(b"").digest(3_000_000)
    applier.write_in_site("modules/m/files/big", content)
    target = applier.folder / "big"
    payload = applier.payload(declare("file", target, source="puppet:///modules/m/big"))
    assert len(json.dumps(payload.message)) < 2000

    applier.write_in_site("modules/m/files/big", content[::-1])
    assert "changed during the run" in asyncio.run(applier.run(payload)).resources[0].message
    assert not target.exists()

    applier.write_in_site("modules/m/files/big", content)
    asyncio.run(applier.run(payload))
    assert target.read_bytes() == content

    (applier.site / "modules/m/files/big").unlink()
    assert asyncio.run(applier.run(payload)).resources[0].status == "unchanged"
