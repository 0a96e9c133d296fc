"""The IR to Cython."""
