"""The limits that turn runaway work into a quick error."""

import operator
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import SupportsIndex

from recnet_dsl._host.cgroups import cgroup_limits
from recnet_dsl.errors import LimitError, RecnetError


def usable_memory(root: Path = Path("/")) -> int:
    """The bytes that this process may use: the least of the machine's, its cgroups' and its own limit."""
    groups = cgroup_limits(root, "memory", v1=("memory.limit_in_bytes",), v2=("memory.max",))
    return min([sys.maxsize, *_machine_memory(), *(numbers[0] for numbers in groups), *_process_memory()])


def _machine_memory() -> Iterator[int]:
    with suppress(AttributeError, OSError, ValueError):
        if (size := os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")) > 0:
            yield size


def _process_memory() -> Iterator[int]:
    if sys.platform != "win32":
        import resource

        soft, _ = resource.getrlimit(resource.RLIMIT_AS)
        if soft != resource.RLIM_INFINITY:
            yield soft


class UnknownLimitError(RecnetError, AttributeError):
    """A name that is no field of `recnet.limits`."""


class LimitValueError(RecnetError, ValueError):
    """A value that no limit can have."""


@dataclass(slots=True)
class Limits:
    """The type of `recnet.limits`. Each field is a whole number, and the most that is allowed."""

    model_bytes: int = 1 << 20
    """The size of a model's text."""
    nesting: int = 200
    """How deeply an expression is nested."""
    shift_steps: int = 1_000
    """The steps in one shift."""
    operations: int = 100_000
    """The operations in a model, once `fn` and `let` are expanded."""
    memory: int = field(default_factory=lambda: usable_memory() // 2)
    """The bytes of the parameters, or of the tables of one exact inference."""
    residual_nodes: int = 10_000_000
    """The nodes visited in one structure whose residuals take a pass over it for each node."""
    drawing_vertices: int = 5_000
    """The vertices in one drawing."""
    classes: int = 4_096
    """The joint values of a model's latent classes, each of which takes a pass over the data."""
    summary_entries: int = 2_000
    """The free entries of a model whose standard errors are computed."""
    rounds: int = 1_000
    """The rounds of a state `until stable`."""
    generated_nodes: int = 1_000
    """The nodes of one generated tree."""

    def names(self) -> tuple[str, ...]:
        """The name of each limit."""
        return tuple(part.name for part in fields(self))

    def check(self, name: str, amount: float, what: str, *, hint: str | None = None) -> None:
        """Raise a `LimitError` if `amount` is past the limit `name`.

        `what` is a phrase for the thing measured, such as "the parameters". `hint` offers another way out.
        """
        limit = getattr(self, name)
        if amount <= limit:
            return
        size = f"{int(amount):,}" if amount < 10**24 else "more than 10^24"
        raise LimitError(
            f"{what}: {size} {_UNITS[name]}, but the limit `{name}` is {limit:,}\n"
            f"help: {f'{hint}, or ' if hint else ''}raise the limit with `recnet.limits.{name} = ...` "
            f"or `--limit {name}=VALUE`"
        )

    def __setattr__(self, name: str, value: object) -> None:
        if name not in self.names():
            raise UnknownLimitError(f"there is no limit `{name}`; the limits are {', '.join(self.names())}")
        number = int(value) if isinstance(value, float) and value.is_integer() else value
        if isinstance(number, bool) or not isinstance(number, SupportsIndex) or operator.index(number) < 0:
            raise LimitValueError(f"the limit `{name}` must be a whole number, 0 or more, not {value!r}")
        object.__setattr__(self, name, operator.index(number))


_UNITS = {
    "model_bytes": "bytes",
    "nesting": "levels",
    "shift_steps": "steps",
    "operations": "operations",
    "memory": "bytes",
    "residual_nodes": "nodes",
    "drawing_vertices": "vertices",
    "summary_entries": "free entries",
    "classes": "joint values",
    "rounds": "rounds",
    "generated_nodes": "nodes",
}

limits = Limits()
