"""What a node costs, roughly: the runtime sizes its passes and its use of threads by this."""

from typing import Any

from recnet.compiler.ir.statements import Domain, Loop, Product, Program, Statement
from recnet.compiler.ir.terms import DISTINCT, FREQUENT, LEAVES, ONCE, Buffer, IndexExpr, weight

# What an open alphabet is taken to hold.
_UNKNOWN = 16


def costs(program: Program) -> dict[str, Any]:
    """Per inner node: the reals of its states, those that training keeps, and forward multiply-adds."""
    forward = [
        s
        for stage in program.stages
        if (stage.purpose == "component" and "SAMPLE" not in stage.needs) or "LIKELIHOOD" in stage.needs
        for r in stage.forward
        if r.root not in (ONCE, LEAVES, FREQUENT)
        for s in r.statements
        if not _is_rare(s)
    ]
    kept = {
        item: None
        for stage in program.stages
        for routine in stage.backward
        if stage.purpose == "component" and routine.root not in (ONCE, LEAVES, FREQUENT)
        for statement in routine.statements
        for item in statement.reads()
        if isinstance(item, Buffer) and item.owned and item.scope not in (ONCE, FREQUENT)
        if not (_is_rare(statement) or (item.primal and item.kind == "work"))
    }
    components = [routine for stage in program.stages if not stage.needs for routine in stage.forward]
    at_leaves = [
        s for routine in components if routine.root in (LEAVES, DISTINCT) for s in routine.statements
    ]
    frequent = [s for routine in components if routine.root is FREQUENT for s in routine.statements]
    states = [state for stage in program.stages if "SAMPLE" not in stage.needs for state in stage.states]
    return {
        "state_reals": sum(_number(state.size) for state in states if state.scope is not FREQUENT),
        "kept_reals": sum(
            _number(buffer.size) * _turns(Domain(buffer.scope, buffer.axes)) for buffer in kept
        ),
        "operations": sum(_operations(statement) * _turns(statement.domain) for statement in forward),
        "leaf_operations": sum(_operations(statement) * _turns(statement.domain) for statement in at_leaves),
        "frequent_operations": sum(map(_operations, frequent)),
        "prior": any("PRIOR" in stage.needs for stage in program.stages),
    }


def widest_array(program: Program) -> int:
    """The entries of the longest state, or of the longest vector in a product that every node takes."""
    stages = [s for s in program.stages if s.purpose in ("component", "score") and "FACTORS" not in s.needs]
    products = [s for stage in stages for r in stage.forward for s in r.statements if isinstance(s, Product)]
    sizes = [state.size for stage in stages for state in stage.states if not state.bounds]
    sizes += [size for product in products if product.domain.scope.root is not ONCE for size in product.shape]
    return max(map(_number, sizes), default=_UNKNOWN)


def _is_rare(statement: Statement) -> bool:
    """Whether it serves only the observations that say "one of these"."""
    return any(scope.name == "one_of" for scope in statement.domain.scope.chain)


def _number(size: IndexExpr) -> int:
    return size if isinstance(size, int) else _UNKNOWN


def _turns(domain: Domain) -> int:
    iterations = 1
    for axis in domain.axes:
        iterations *= _number(axis.count)
    return iterations


def _operations(statement: Statement) -> int:
    if isinstance(statement, Product):
        return _number(statement.shape[0]) * _number(statement.shape[1])
    if isinstance(statement, Loop):
        return max(_number(statement.size), 16) * sum(
            2 + 4 * weight(write.value) for write in statement.effects
        )
    return 32
