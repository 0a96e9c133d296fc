"""From a checked network to Cython."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from recnet.compiler.codegen.module import print_module
from recnet.compiler.costs import costs
from recnet.compiler.ir.statements import Program
from recnet.compiler.lowering.stages import lower
from recnet.compiler.passes.differentiate import differentiate
from recnet.compiler.passes.drop_dead import drop_dead_statements
from recnet.compiler.passes.fuse import fuse_rows
from recnet.compiler.passes.hoist import hoist_products
from recnet.compiler.passes.initialise import initialise_adjoints
from recnet.compiler.passes.share_products import share_products
from recnet.runtime.manifest import Manifest
from recnet_dsl._host.recursion import deep_recursion
from recnet_dsl.network.network import Network

PASSES = (drop_dead_statements, share_products, differentiate, hoist_products, initialise_adjoints, fuse_rows)

Lower = Callable[[Network], Program]


@dataclass(frozen=True, slots=True)
class Generated:
    """The text of a `.pyx`, and what the runtime must put in the slots of its tasks."""

    source: str
    manifest: Manifest


def steps(network: Network, lowering: Lower = lower) -> Iterator[tuple[str, Program]]:
    """The program after lowering and after each pass, with the step's name. Use under `deep_recursion`."""
    program = lowering(network)
    yield lowering.__name__, program
    for transform in PASSES:
        program = transform(program)
        yield transform.__name__, program


def generate(network: Network, dtype: str, lowering: Lower = lower) -> Generated:
    """The code of one model, in "float32" or "float64"."""
    with deep_recursion():
        *_, (_, program) = steps(network, lowering)
        return Generated(print_module(program, network, dtype), replace(program.manifest, **costs(program)))
