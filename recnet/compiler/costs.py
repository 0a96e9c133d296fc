"""What a node costs, roughly: the runtime sizes its passes and its use of threads by this."""

from typing import Any

from recnet.compiler.ir.statements import Loop, Product, Program, Site, Statement
from recnet.compiler.ir.terms import DISTINCT, LEAVES, ONCE, Buffer, Whole, weight

# What an open alphabet is taken to hold.
_UNKNOWN = 16


def costs(program: Program) -> dict[str, Any]:
    """Per inner node: the reals of its states, those that training keeps, and forward multiply-adds."""
    forward = [
        s
        for stage in program.stages
        if (stage.purpose == "component" and "SAMPLE" not in stage.needs) or "LIKELIHOOD" in stage.needs
        for r in stage.forward
        if r.root not in (ONCE, LEAVES)
        for s in r.statements
    ]
    kept = {
        item: None
        for stage in program.stages
        for routine in stage.backward
        if stage.purpose == "component" and routine.root not in (ONCE, LEAVES)
        for statement in routine.statements
        for item in statement.reads()
        if isinstance(item, Buffer) and item.owned and item.scope is not ONCE
    }
    components = [routine for stage in program.stages if not stage.needs for routine in stage.forward]
    at_leaves = [
        s for routine in components if routine.root in (LEAVES, DISTINCT) for s in routine.statements
    ]
    states = [state for stage in program.stages if "SAMPLE" not in stage.needs for state in stage.states]
    return {
        "state_reals": sum(_number(state.size) for state in states),
        "kept_reals": sum(_number(buffer.size) * _turns(Site(buffer.scope, buffer.axes)) for buffer in kept),
        "operations": sum(_operations(statement) * _turns(statement.site) for statement in forward),
        "leaf_operations": sum(_operations(statement) * _turns(statement.site) for statement in at_leaves),
        "prior": any("PRIOR" in stage.needs for stage in program.stages),
    }


def _number(size: Whole) -> int:
    return size if isinstance(size, int) else _UNKNOWN


def _turns(site: Site) -> int:
    turns = 1
    for axis in site.axes:
        turns *= _number(axis.count)
    return turns


def _operations(statement: Statement) -> int:
    if isinstance(statement, Product):
        return _number(statement.shape[0]) * _number(statement.shape[1])
    if isinstance(statement, Loop):
        return max(_number(statement.size), 16) * sum(
            2 + 4 * weight(write.value) for write in statement.effects
        )
    return 32
