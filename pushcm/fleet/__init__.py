"""A run over many hosts."""
