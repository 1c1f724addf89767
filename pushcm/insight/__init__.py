"""Answers about the fleet that need no host: diff, explain, lookup, graph, query and check."""
