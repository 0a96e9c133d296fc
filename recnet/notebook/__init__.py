"""The displays for notebooks, and the cell magic."""
