"""This memory check refuses a small file whose many attribute names would fill memory with dense columns."""

from recnet_dsl import limits

_BYTES_PER_VALUE = 64  # While the columns are made.
_FEW = 1 << 16


def check_memory_to_fill(values: int, file: str | None) -> None:
    """Raise a `LimitError` if memory cannot hold this many absent or default values, which the data does not
    spell out.
    """
    if values > _FEW:
        what = f"{file or 'the data'}, with {values:,} values that are absent or defaults"
        limits.check("memory", values * _BYTES_PER_VALUE, what, hint="use fewer names for its attributes")
