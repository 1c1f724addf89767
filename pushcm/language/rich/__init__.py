"""How times, versions and URIs are read, written and compared."""
