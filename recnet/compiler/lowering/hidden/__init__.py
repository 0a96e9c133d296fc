"""Hidden variables: the same expressions, lowered for each value that those may have."""
