"""The build turns generated Cython into a loaded library, through a cache."""
