"""Code generation prints the IR as Cython."""
