"""Seeded mutation of the inputs of every parser. `python -m tests.mutation --help` tells how to run it."""
