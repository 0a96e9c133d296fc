"""The front end: the text of a model to a checked, immutable `Network`."""
