"""The command line. It reads options and prints results, and decides nothing."""
