"""The runtime's tuning sees what a node costs."""

from recnet.compiler.costs import count_operations, with_costs
from recnet.compiler.ir.statements import CFunction, Domain, Kernel, Program, Routine, Stage
from recnet.compiler.ir.terms import NODES, Buffer, MemRef, Row
from recnet.runtime.manifest import Manifest
from recnet.runtime.tuning import tuning


def with_a_matrix_function(order):
    matrix, result = (MemRef(Buffer(n, "work", order**2, NODES), Row(NODES), 0, order**2) for n in "ab")
    kernel = Kernel(Domain(NODES), CFunction("f", "f.h"), result, (matrix,), (order,), order**2, line=1)
    return Program(
        (Stage("score", ("LIKELIHOOD",), (Routine("f", NODES, "chunks", (kernel,)),)),), Manifest()
    )


def test_a_matrix_function_costs_the_cube_of_its_order():
    small, large = with_a_matrix_function(6), with_a_matrix_function(60)
    assert count_operations(large, {"LIKELIHOOD"}, {})["inner node"] == (0, 60**3)
    assert with_costs(large).operations == 1000 * with_costs(small).operations
    few, many = (tuning(with_costs(program), 8, 1, training=False) for program in (large, small))
    assert few["thread_nodes"] < 10 < 1000 < many["thread_nodes"]
    assert few["rows_per_look"] < 10
