"""The folder on disk: settings, the module path, the inventory and the ENC."""

from pushcm.site.enc import classify
from pushcm.site.facts import OfflineFacts
from pushcm.site.folder import Site, load_site
from pushcm.site.host import RESERVED_VARIABLES, Classification, Host, Node, Origin
from pushcm.site.inventory import Inventory
from pushcm.site.names import fold_names
from pushcm.site.settings import Settings

__all__ = [
    "RESERVED_VARIABLES",
    "Classification",
    "Host",
    "Inventory",
    "Node",
    "OfflineFacts",
    "Origin",
    "Settings",
    "Site",
    "classify",
    "fold_names",
    "load_site",
]
