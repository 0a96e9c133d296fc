"""These analyses find how a checked model uses its parameters, which decides how it is fitted."""
