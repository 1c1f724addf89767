"""Text to bytes and back, whatever the locale: under C, Python 3.6 would use ASCII."""

from __future__ import annotations


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def decode(data: bytes) -> str:
    """Bytes that are not UTF-8 survive, and `encode` gives them back."""
    return data.decode("utf-8", "surrogateescape")
