"""Reads the results that a host sends: checked, bounded, and with secrets hidden."""

from __future__ import annotations

import re
from typing import TypeVar, cast, get_args

from pushcm.catalog import Data
from pushcm.diagnostics import Diagnostic, PushcmError, error
from pushcm.fleet.results import Change, HostResult, ResourceResult, ResourceStatus
from pushcm.payload.payload import Label, Payload
from pushcm.secrecy import REDACTED, Redactor

#: What one host may add to the controller's memory. Past half of it, diffs are dropped.
CHARACTER_LIMIT = 128 << 20
#: What a result counts for, beside its text. So a run may have some 250,000.
RESULT_COST = 500
DEPTH_LIMIT = 20
HIDDEN_DIFF = "[diff redacted: the file holds a secret]\n"

_Expected = TypeVar("_Expected")


def garbage(what: str) -> PushcmError:
    return error("host-garbage", f"the host sent {what}")


def expect(value: object, kind: type[_Expected], what: str) -> _Expected:
    if type(value) is not kind:
        raise garbage(f"{what} of the wrong type")
    return value


def diagnostic_from(pair: object, redactor: Redactor) -> Diagnostic:
    match pair:
        case [str(code), str(message)] if re.fullmatch(r"[a-z0-9-]{1,60}", code):
            return Diagnostic(code, redactor.text(message)[:4000])
    raise garbage("a malformed message")


class Answers:
    """Adds one run's results to a `HostResult`."""

    def __init__(self, payload: Payload, result: HostResult) -> None:
        self.redactor = Redactor(payload.secrets)
        self._labels = payload.labels
        self._result = result
        self._due = iter(payload.labels)
        self._current: int | None = None
        self._own: ResourceResult | None = None
        self._characters = 0

    def due(self) -> Label | None:
        """The first resource that the host has not reported."""
        done = -1 if self._current is None else self._current
        return next((label for step, label in self._labels.items() if step > done), None)

    def check_complete(self) -> None:
        if next(self._due, None) is not None:
            raise garbage("too few results")

    def add(self, sent: object) -> ResourceResult | None:
        """The result, if it is a new one to list."""
        if type(sent) is int:
            label = self._advance(sent)
            found = self._own = ResourceResult(label.ref, "unchanged", location=label.location)
            return self._list(found, label.reported)
        fields = expect(sent, dict, "a result")
        step, child = expect(fields.get("step"), int, "a step"), fields.get("child")
        if child is None:
            label = self._advance(step)
            found = self._own = self._read(fields, label.ref, label)
            return self._list(found, label.reported or found.status == "failed")
        if step != self._current:
            raise garbage("a result out of turn")
        label = self._labels[step]
        found = self._read(fields, self.redactor.text(expect(child, str, "a name")), label)
        if found.ref == label.ref and self._own:  # it could not list its children
            self._own.status = self._own.status if found.status == "unchanged" else found.status
            self._own.message = found.message
            return None
        return self._list(found, True)

    def _advance(self, step: int) -> Label:
        if step != next(self._due, None):
            raise garbage("a result out of turn")
        self._current = step
        return self._labels[step]

    def _list(self, found: ResourceResult, listed: bool) -> ResourceResult | None:
        if not listed:
            return None
        self._result.resources.append(found)
        return found

    def _read(self, fields: dict[str, Data], ref: str, label: Label) -> ResourceResult:
        if fields.get("status") not in get_args(ResourceStatus):
            raise garbage("an unknown status")
        changes = expect(fields.get("changes"), list, "changes")
        seconds = expect(fields.get("seconds"), float, "a duration")
        self._spend(len(ref) + RESULT_COST)
        for pair in expect(fields.get("warnings"), list, "warnings"):
            warning = diagnostic_from(pair, self.redactor)
            message = f"{ref}: {self._message(warning.message, label)}"
            self._spend(len(message) + RESULT_COST)
            placed = Diagnostic(warning.code, message, label.location)
            self._result.warnings.append(self.redactor.diagnostic(placed))
        return ResourceResult(
            ref,
            cast(ResourceStatus, fields["status"]),
            tuple(self._change(change, label) for change in changes),
            self._diff(expect(fields.get("diff"), str, "a diff"), label) or None,
            self._message(expect(fields.get("message"), str, "a message"), label) or None,
            label.location,
            seconds if 0 <= seconds < 1e9 else 0.0,
        )

    def _change(self, sent: object, label: Label) -> Change:
        match sent:
            case [str(name), before, after]:
                self._spend(len(name) + RESULT_COST // 5)
                before, after = self._value(before), self._value(after)
            case _:
                raise garbage("a malformed change")
        if label.open_properties is None or name in label.open_properties:
            return Change(name, before, after)
        return Change(name, before if name == "refresh" else REDACTED, REDACTED)

    def _value(self, value: Data, depth: int = 0) -> Data:
        self._spend(len(value) + 50 if isinstance(value, str) else 50)
        if depth > DEPTH_LIMIT:
            raise garbage("a value that is nested too deeply")
        if isinstance(value, list):
            return [self._value(item, depth + 1) for item in value]
        if isinstance(value, dict):
            return {self._value(key): self._value(item, depth + 1) for key, item in value.items()}
        if isinstance(value, float) and not abs(value) < float("inf"):
            return str(value)
        return self.redactor.text(value) if isinstance(value, str) else value

    def _diff(self, diff: str, label: Label) -> str:
        if diff and (label.hide_diff or self.redactor.finds_secret(diff)):
            return HIDDEN_DIFF
        if diff and self._characters > CHARACTER_LIMIT // 2:
            return "[diff left out: this host's report is too large]\n"
        self._spend(len(diff))
        return diff

    def _message(self, message: str, label: Label) -> str:
        self._spend(len(message))
        message = self.redactor.text(message)
        if label.open_properties is None or "\n" not in message:
            return message
        # After the first line comes a command's output, where a secret may be in any form.
        return message.partition("\n")[0] + "\n[output redacted]"

    def _spend(self, characters: int) -> None:
        self._characters += characters
        if self._characters > CHARACTER_LIMIT:
            raise garbage(f"more than {CHARACTER_LIMIT >> 20} MiB of results")
