"""What hosts' compiles learn of each other: exports and queries, settled in rounds."""
