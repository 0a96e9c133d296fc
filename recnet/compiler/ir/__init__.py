"""The intermediate representation: statements that each act on a range of rows."""
