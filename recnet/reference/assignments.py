"""Every way in which an evaluation can go, found by running it again and again."""

import math
from collections.abc import Hashable, Iterator

from recnet_dsl import limits

CASE_BYTES = 4096
"""About what one evaluation leaves behind, on the tape and in its result."""


class Assignments:
    """An odometer whose wheels are added as the evaluation reads them.

    So a variable is varied only where it matters: not in a branch that is not taken, and in a `Switch` only
    for the child that is chosen.
    """

    def __init__(self) -> None:
        self.values: dict[Hashable, int] = {}
        """The present value of each variable, in the order in which they were read."""
        self._sizes: list[int] = []

    def __iter__(self) -> Iterator[None]:
        """Stop at each assignment, for the caller to evaluate it."""
        self.values, self._sizes = {}, []
        yield
        while self.values:
            key, value = self.values.popitem()
            if value + 1 == self._sizes[-1]:
                self._sizes.pop()
            else:
                self.values[key] = value + 1
                yield

    def pick(self, key: Hashable, size: int) -> int:
        """The present value of `key`, which runs from 0 to `size - 1`."""
        if key not in self.values:
            self.values[key] = 0
            self._sizes.append(size)
            what = "the interpreter's table for one equation at one node"
            hint = "read fewer hidden variables together, as `Switch` does"
            limits.check("memory", CASE_BYTES * math.prod(self._sizes), what, hint=hint)
        return self.values[key]
