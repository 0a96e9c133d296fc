"""These formats hold phylogenies and alignments."""
