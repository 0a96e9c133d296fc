"""A checked model is plain, immutable data: its declarations, types and expressions."""
