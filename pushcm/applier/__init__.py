"""What runs on a host: the standard library alone, on Python 3.6 and later."""
