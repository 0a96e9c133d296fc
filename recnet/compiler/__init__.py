"""The compiler: a network to Cython, and that to a cached library."""
