"""Elaboration turns syntax into typed expressions, with names looked up and calls expanded."""
