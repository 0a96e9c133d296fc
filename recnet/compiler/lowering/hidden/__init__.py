"""Expressions that read hidden variables are lowered for each value that those variables may have."""
