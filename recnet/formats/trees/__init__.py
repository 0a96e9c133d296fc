"""These formats hold parse trees, terms and source code."""
