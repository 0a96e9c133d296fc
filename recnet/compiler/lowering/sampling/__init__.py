"""Ancestral sampling is lowered to stages that run only when a sample is wanted."""
