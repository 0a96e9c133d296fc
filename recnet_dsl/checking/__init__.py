"""The checker runs every rule on a model, and reports each mistake once."""
