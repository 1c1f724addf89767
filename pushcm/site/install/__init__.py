"""Fetches the modules that a Puppetfile lists."""

from pushcm.site.install.installer import Outcome, install_modules

__all__ = ["Outcome", "install_modules"]
