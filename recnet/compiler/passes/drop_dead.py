"""Remove the statements whose results nothing reads."""

from dataclasses import replace

from recnet.compiler.ir.statements import Program, Routine, Stage
from recnet.compiler.ir.terms import Buffer, Scope


def drop_dead_statements(program: Program) -> Program:
    """Remove dead statements. Specialising for leaves makes many, such as the gates of absent children."""
    live: set[Buffer | Scope] = set()
    stages = [_drop(stage, live) for stage in reversed(program.stages)]
    return replace(program, stages=tuple(stage for stage in reversed(stages) if stage.forward))


def _drop(stage: Stage, live: set[Buffer | Scope]) -> Stage:
    routines: list[Routine] = []
    for routine in reversed(stage.forward):
        kept = []
        for statement in reversed(routine.statements):
            targets = statement.writes()
            if not targets or any(target in live or _outlasts(target) for target in targets):
                kept.append(statement)
                live.update(statement.reads())
        if kept:
            routines.append(replace(routine, statements=tuple(reversed(kept))))
    return replace(stage, forward=tuple(reversed(routines)))


def _outlasts(target: Buffer | Scope) -> bool:
    return isinstance(target, Buffer) and target.kind != "work"
