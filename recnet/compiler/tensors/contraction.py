"""Contraction: every product of matrices and vectors, in a semiring."""
