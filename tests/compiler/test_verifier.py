"""The verifier refuses each kind of malformed program, and `differentiate` what it cannot mirror."""

from dataclasses import replace

import pytest

from recnet.compiler.ir.indices import own_ref
from recnet.compiler.ir.statements import (
    CFunction,
    Domain,
    Kernel,
    Loop,
    Product,
    Program,
    Routine,
    Score,
    Stage,
    Write,
)
from recnet.compiler.ir.terms import NODES, ONCE, Axis, Buffer, Load, LoopIndex, Number, Op, Pending, Scope
from recnet.compiler.passes.differentiate import NotDifferentiable, differentiate
from recnet.compiler.passes.verify import Malformed, verify
from recnet.runtime.manifest import Manifest

HERE = Domain(NODES)
WEIGHTS = own_ref(Buffer("weights", "param", 4, slot=0))
OTHERS = own_ref(Buffer("others", "param", 4, slot=1))
VECTOR, UNSET = (own_ref(Buffer(name, "work", 4, NODES)) for name in ("vector", "unset"))
SCALAR = own_ref(Buffer("scalar", "work", 1, NODES))


def program(*statements):
    return Program(
        (Stage("score", ("LIKELIHOOD",), (Routine("r", NODES, "chunks", statements),)),), Manifest()
    )


def loop(value, target=VECTOR, size=4, domain=HERE, mode="set"):
    return Loop(domain, size, (Write(target, value, mode),), line=1)


@pytest.mark.parametrize(
    ("statement", "problem"),
    [
        (loop(Load(UNSET)), "uses `unset` before anything defines it"),
        (loop(Number(1), UNSET, mode="add"), "uses `unset` before anything defines it"),
        (loop(Number(1), domain=Domain(Scope("then", "branch", NODES))), "uses `then` before"),
        (loop(Number(1), domain=Domain(ONCE)), "is not on the rows of its routine"),
        (loop(Load(replace(WEIGHTS, offset=LoopIndex(Axis("i", 2)), size=1))), "`i` outside its loop"),
        (loop(Load(replace(WEIGHTS, offset=1))), "reaches past the end of `weights`"),
        (loop(Load(replace(WEIGHTS, size=3))), "another size than its loop"),
        (loop(Op("tanh", (Number(1), Number(2)))), "applies `tanh` to 2 operands"),
        (loop(Pending(WEIGHTS, SCALAR, 4)), "a product that has no target"),
        (loop(Number(1), WEIGHTS), "`weights`, which is read-only"),
        (Product(HERE, "plain", VECTOR, WEIGHTS, OTHERS, "set", line=1), "does not fit its vectors"),
    ],
)
def test_a_malformed_program_is_refused(statement, problem):
    sound = loop(Load(WEIGHTS)), loop(Load(VECTOR), SCALAR)
    verify(program(*sound), "lower")
    with pytest.raises(Malformed, match=f"after fuse_rows, .*{problem}"):
        verify(program(*sound, statement), "fuse_rows")


def scored_kernel(function):
    kernel = Kernel(HERE, function, SCALAR, (WEIGHTS, OTHERS), (4,), line=7)
    return program(kernel, Score(HERE, "likelihood", SCALAR, 0, line=7))


def test_each_source_of_a_kernel_gets_its_adjoint():
    (stage,) = differentiate(scored_kernel(CFunction("f", "f.h", ("f_left", "f_right")))).stages
    kernels = [s for routine in stage.backward for s in routine.statements if isinstance(s, Kernel)]
    assert [(s.function.name, s.target.buffer.name) for s in kernels] == [
        ("f_left", "d_weights"),
        ("f_right", "d_others"),
    ]


def test_a_kernel_without_adjoints_is_not_passed_over_in_silence():
    with pytest.raises(NotDifferentiable, match="line 7"):
        differentiate(scored_kernel(CFunction("f", "f.h")))


@pytest.mark.parametrize("fault", ["later", "skipped"])
def test_a_state_may_not_be_read_where_its_stage_has_not_run(fault):
    state = own_ref(Buffer("h", "state", 4, NODES))
    writer, reader = (
        Stage("component", (), (Routine("r", NODES, "chunks", (statement,)),))
        for statement in (loop(Number(1), state), loop(Load(state)))
    )
    writer = replace(writer, states=(state.buffer,))
    verify(Program((writer, reader), Manifest()), "lower")
    stages = (reader, writer) if fault == "later" else (replace(writer, unless=("SAMPLE",)), reader)
    with pytest.raises(Malformed, match="reads `h`, whose stage has not run"):
        verify(Program(stages, Manifest()), "lower")
