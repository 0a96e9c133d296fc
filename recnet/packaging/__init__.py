"""The parts of a package that `recnet compile` writes: its folder, its type stubs, and its wheel's recipe."""
