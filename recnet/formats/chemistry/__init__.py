"""These formats hold molecules."""
