"""Run existing Puppet code on hosts that have only sshd and Python."""
