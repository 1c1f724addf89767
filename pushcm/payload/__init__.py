"""Catalog to ordered steps. All that can be refused without a host is refused here."""

from pushcm.payload.building import build
from pushcm.payload.floating import catalog_warnings
from pushcm.payload.payload import Payload, PayloadOptions

__all__ = ["Payload", "PayloadOptions", "build", "catalog_warnings"]
