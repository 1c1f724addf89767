"""One host's part in a run, from its classification to its compiled catalog."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from pushcm.catalog import Data, Resource
from pushcm.diagnostics import Diagnostic, PushcmError
from pushcm.fleet.exchange.questions import Question
from pushcm.fleet.results import HostResult
from pushcm.fleet.spool import Packed
from pushcm.site import Host, Node
from pushcm.transport import Unreachable

T = TypeVar("T")

#: The longest name in DNS. A host may report anything.
MAX_NAME = 253


@dataclass(eq=False)
class Member(Generic[T]):
    host: Host
    #: Others take part only for what they export.
    is_target: bool = True
    #: None until it has facts and a classification.
    kept_node: Callable[[], Packed[Node]] | None = None
    identity: dict[str, str] = field(default_factory=dict)
    #: The age in seconds of cached facts.
    facts_age: float | None = None
    #: Why it has no fresh facts, or no classification.
    setback: PushcmError | None = None
    #: Warnings about the host and the fleet, as against those of its last compile.
    remarks: list[Diagnostic] = field(default_factory=list)

    #: What its last compile asked, with the digest of each answer.
    asked: dict[Question, bytes] = field(default_factory=dict)
    #: From its last compile that succeeded.
    exports: list[Resource] = field(default_factory=list)
    secrets: frozenset[str] = frozenset()
    #: Kept only if some query reads catalogs.
    kept_resources: Callable[[], Packed[list[Resource]]] | None = None
    #: Whether its last compile succeeded.
    exports_known: bool = False
    compile_error: Diagnostic | None = None
    compile_warnings: list[Diagnostic] = field(default_factory=list)
    kept_product: Callable[[], Packed[T]] | None = None

    @property
    def name(self) -> str:
        return self.host.name

    @property
    def collects(self) -> bool:
        return any(question.needs_every_host for question in self.asked)

    @property
    def error(self) -> Diagnostic | None:
        return self.setback.diagnostic if self.setback else self.compile_error

    def node(self) -> Node:
        assert self.kept_node
        return self.kept_node().unpack()

    def resources(self) -> list[Resource]:
        return self.kept_resources().unpack() if self.kept_resources else []

    def product(self) -> T:
        """What the command made of the catalog of a target that has no error."""
        assert self.kept_product
        return self.kept_product().unpack()

    def result(self, silenced: frozenset[str]) -> HostResult:
        """How things stand before anything is applied."""
        warnings = dict.fromkeys([*self.remarks, *self.compile_warnings])
        return HostResult(
            self.name,
            warnings=[warning for warning in warnings if warning.code not in silenced],
            error=self.error,
            unreachable=isinstance(self.setback, Unreachable),
            identity=self.identity or {self.name: "<host>"},
        )


def identity_of(host: Host, facts: dict[str, Data]) -> dict[str, str]:
    """The names and addresses by which a host may appear in its own changes."""
    networking = facts.get("networking")
    reported = networking if isinstance(networking, dict) else {}
    spellings = [
        (host.address, "<address>"),
        (reported.get("ip"), "<address>"),
        (reported.get("ip6"), "<address>"),
        (reported.get("fqdn"), "<fqdn>"),
        (reported.get("hostname"), "<hostname>"),
        (host.name.partition(".")[0], "<hostname>"),
        (host.name, "<host>"),
    ]
    return {
        text: word
        for text, word in spellings
        if isinstance(text, str) and 0 < len(text) <= MAX_NAME
    }
