"""A checked network to the IR."""
