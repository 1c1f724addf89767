"""The package managers, a file for each."""
