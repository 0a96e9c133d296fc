"""Columns are dense, so a small file in which each value has a name of its own would fill the memory."""

from recnet_dsl import limits

_BYTES_PER_VALUE = 64  # While the columns are made.
_FEW = 1 << 16


def check_memory_to_fill(values: int, file: str | None) -> None:
    """Refuse to fill in so many values that the data does not spell out, as absent or from a default."""
    if values > _FEW:
        what = f"{file or 'the data'}, with {values:,} values that are absent or defaults"
        limits.check("memory", values * _BYTES_PER_VALUE, what, hint="use fewer names for its attributes")
