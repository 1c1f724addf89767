"""Augeas, through the host's own library."""
