"""How well the data determines the parameters: standard errors, and the density of the posterior."""
