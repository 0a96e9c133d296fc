"""Where a model meets data: values bound to variables, and Algorithm 1."""
