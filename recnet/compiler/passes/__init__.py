"""Each pass takes a program and gives a new one."""
