"""Ancestral sampling, as stages that run only when a sample is wanted."""
