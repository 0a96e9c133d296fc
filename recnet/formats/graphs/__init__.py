"""These formats hold general graphs."""
