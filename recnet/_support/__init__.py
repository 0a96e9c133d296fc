"""These small helpers serve every other package."""
