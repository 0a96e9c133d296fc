"""`recnet verify` checks generated code against the interpreter and against finite differences."""
