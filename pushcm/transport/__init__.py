"""Starts Python on a host, over SSH or locally, and exchanges frames with it.

    connector = Connector(ssh_config=None, connect_timeout=20, ask=None, sudo_password=None)
    channel = await connector.open(Endpoint("web1", sudo=True), "pushcm.applier.main")
    await channel.send({"hello": 1})        # the entry module's main(wire) calls wire.receive()
    answer = await channel.receive()
    await channel.close()
    await connector.close()

Every failure is a `PushcmError`. Importing this package does not import asyncssh.
"""

from pushcm.transport.channel import Channel
from pushcm.transport.connector import Connector
from pushcm.transport.endpoint import Endpoint
from pushcm.transport.errors import ConnectionLost, Unreachable

__all__ = ["Channel", "ConnectionLost", "Connector", "Endpoint", "Unreachable"]
