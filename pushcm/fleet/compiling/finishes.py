"""What commands make of a catalog. These run in the workers, so little has to travel back."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from pushcm.catalog import Catalog
from pushcm.secrecy import Redactor
from pushcm.site import Site

T = TypeVar("T")


def rendered(
    catalog: Catalog, site: Site, *, render: Callable[[Catalog], T], show_secrets: bool
) -> T:
    """What `render` makes of the catalog, once its secrets are hidden."""
    return render(catalog if show_secrets else Redactor(catalog.secrets).catalog(catalog))
