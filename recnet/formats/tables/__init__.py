"""These formats hold tables and word vectors."""
