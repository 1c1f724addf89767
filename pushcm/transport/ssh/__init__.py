"""SSH as the `ssh` command would do it with the same configuration, but within this process."""
