"""These formats hold circuits and formulas."""
