"""Lowering turns a checked network into the IR."""
