"""The part of pushcm that runs on the host: Python 3.6 and later, with the standard library alone.

It is sent over the connection and never written to the host's disk. On the way, annotations,
`if TYPE_CHECKING:` blocks and docstrings are removed, so those may use any newer form.
"""
