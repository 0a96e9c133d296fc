"""Functions that rearrange the entries of an array."""
