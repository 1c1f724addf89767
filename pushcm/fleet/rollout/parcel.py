"""What a compile worker makes of a catalog that is to be planned or applied."""

from __future__ import annotations

from dataclasses import dataclass, replace

from pushcm.applier.lockout import access
from pushcm.catalog import Catalog, Data
from pushcm.payload import Payload, PayloadOptions, build
from pushcm.site import Site

#: Says that logging in depends on a resource, or on all of a class.
ACCESS_TAG = "pushcm_access"


@dataclass(slots=True)
class Parcel:
    payload: Payload
    #: The steps that have `ACCESS_TAG`. None if no step at all could lock the controller out.
    tagged_for_access: list[int] | None
    #: If `payload` lets secrets show, the same one that does not. Only this may be saved.
    discreet_payload: Payload | None = None
    #: What a plan found, which an apply must find again. See `pushcm.applier.review`.
    fingerprints: dict[str, Data] | None = None


def make_parcel(catalog: Catalog, site: Site, *, options: PayloadOptions) -> Parcel:
    payload = build(catalog, site, options)
    parcel = Parcel(payload, _tagged_for_access(catalog, payload))
    if options.show_secrets:
        parcel.discreet_payload = build(catalog, site, replace(options, show_secrets=False))
    catalog.warnings += payload.warnings
    return parcel


def extended(payload: Payload, module: str, **orders: Data) -> Payload:
    """The payload with one more of the applier's modules, and what that module is to do."""
    return replace(payload, message=payload.message | orders, modules=[*payload.modules, module])


def _tagged_for_access(catalog: Catalog, payload: Payload) -> list[int] | None:
    declared = {
        (each.type.lower(), each.title) for each in catalog.resources if ACCESS_TAG in each.tags
    }
    steps = {index: payload.message["steps"][index] for index in payload.labels}
    tagged = [index for index, step in steps.items() if (step["type"], step["title"]) in declared]
    return tagged if tagged or any(map(_may_concern_access, steps.values())) else None


def _may_concern_access(step: dict[str, Data]) -> bool:
    declaration = step["type"], step["parameters"]
    return bool(access.concern_of(*declaration, None)) or access.may_have_concerns_below(
        *declaration
    )
