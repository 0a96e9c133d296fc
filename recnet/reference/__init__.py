"""A slow, plain NumPy interpreter of the encoding network. It shares no code with the compiler."""

from recnet.reference.backend import ReferenceBackend

__all__ = ["ReferenceBackend"]
