"""Takes a run back from its journal: for a rollback, and for the lock-out guard."""
