"""Parsing turns the text of a model into a syntax tree."""
