"""An entry module that runs the test's code on the host, and sends back `answer`."""

import os


def main(wire):
    while True:
        scope = {"os": os, "wire": wire}
        exec(wire.receive()["code"], scope)
        wire.send({"answer": scope.get("answer")})
