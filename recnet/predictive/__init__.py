"""Predictive distributions as mixtures, with their distribution functions, quantiles and residuals."""
