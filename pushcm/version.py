"""The release's number. Caches are keyed by it."""

VERSION = "0.1.0"
