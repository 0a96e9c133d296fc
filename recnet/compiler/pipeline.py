"""From a checked network to Cython."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from recnet.compiler.codegen.module import print_module
from recnet.compiler.costs import widest_array, with_costs
from recnet.compiler.ir.statements import Program
from recnet.compiler.lowering.stages import lower, lower_weighted
from recnet.compiler.passes.differentiate import differentiate
from recnet.compiler.passes.drop_dead import drop_dead_statements
from recnet.compiler.passes.fuse import fuse_rows
from recnet.compiler.passes.hoist import hoist_products
from recnet.compiler.passes.initialise import initialise_adjoints
from recnet.compiler.passes.share_products import share_products
from recnet.runtime.manifest import Manifest
from recnet.runtime.units import WHOLE, Unit
from recnet_dsl.network.network import Network

PASSES = (drop_dead_statements, share_products, differentiate, hoist_products, initialise_adjoints, fuse_rows)
# Sampling and decoding take no gradient, and merge no equal substructures.
_FOR_THE_OBJECTIVE = (share_products, differentiate)

Lower = Callable[[Network], Program]
Check = Callable[[Program, str], None]
"""A function that is given a program and the name of the step that made it, and raises if it is unsound."""


@dataclass(frozen=True, slots=True)
class Generated:
    """The text of a `.pyx`, and what the runtime must put in the slots of its tasks."""

    source: str
    manifest: Manifest


def steps(
    network: Network, lowering: Lower | None = None, *, unit: Unit = WHOLE, check: Check | None = None
) -> Iterator[tuple[str, Program]]:
    """A unit's program after lowering and after each pass, with the step's name.

    Every stage is lowered, whatever the unit, so that all units number the slots of a task alike.
    """
    lowering = lowering or (lower_weighted if unit.weighted else lower)
    passes = [each for each in PASSES if "GRADIENT" in unit.flags or each not in _FOR_THE_OBJECTIVE]
    program = _select(lowering(network), unit)
    for transform in None, *passes:
        program, name = (
            (transform(program), transform.__name__) if transform else (program, lowering.__name__)
        )
        if check:
            check(program, name)
        yield name, program


def generate(network: Network, dtype: str, lowering: Lower | None = None, *, unit: Unit = WHOLE) -> Generated:
    """The code of one unit of a model, in "float32" or "float64"."""
    *_, (_, program) = steps(network, lowering, unit=unit)
    return Generated(print_module(program, network, dtype, unit), with_costs(program))


def _select(program: Program, unit: Unit) -> Program:
    """The stages that can run in a unit. Its vectors are as wide as the whole model needs."""
    served = unit.serves(program.manifest.hidden)
    stages = (s for s in program.stages if served >= set(s.needs) and not served <= set(s.unless))
    pairwise = any(statement.domain.scope.is_pairwise for statement in program.statements())
    return Program(tuple(stages), replace(program.manifest, widest=widest_array(program), pairwise=pairwise))
