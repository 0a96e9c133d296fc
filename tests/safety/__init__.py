"""Memory safety: what callers cannot do to the kernels, and a run of many tests under sanitizers."""
