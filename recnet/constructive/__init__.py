"""Learners that grow their own architecture: `recnet.cascade` and `recnet.neural_tree`."""
