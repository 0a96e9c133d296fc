"""What notebooks show, and the cell magic."""
