"""These helpers know the process and the machine. They are no part of the language."""
