"""What generated code includes or is called by: vector kernels, the scheduler, threads."""

ABI = 2
"""The version of `abi.h` and of the manifest. A library built for another one must be built again."""
