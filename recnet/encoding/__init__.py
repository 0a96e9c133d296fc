"""This package binds the values in data to a model's variables, and unfolds networks by Algorithm 1."""
