"""Damaged models, and the promises that the `Network` of one that is accepted must keep."""

from functools import cache
from pathlib import Path

from recnet_dsl import ModelError, expand, parse, read_model
from recnet_dsl.network import expressions as e
from recnet_dsl.types import Boolean, Categorical, Integer, Random, Real
from tests.mutation.edits import damaged, damaged_model
from tests.mutation.worker import must_succeed

ROOT = Path(__file__).resolve().parents[2]
CONVERSIONS = {
    (Boolean, Integer),
    (Categorical, Integer),
    (Integer, Real),
    (Integer, Boolean),
    (Integer, Categorical),
    (Real, Real),
}


@cache
def _texts():
    folders = ("examples/models", "recnet/library", "tests/compiler/cases", "tests/dsl")
    good = [path for folder in folders for path in sorted((ROOT / folder).glob("*.rn"))]
    return [read_model(path) for path in good * 7 + sorted(ROOT.glob("tests/golden/[bw]*/*.rn"))]


def model(draw):
    text, other = draw.choices(_texts(), k=2)
    if draw.random() < 0.2:
        content = damaged(draw, text.encode(), [other.encode()])
    else:
        content = damaged_model(draw, text, other).encode(errors="surrogatepass")
    Path("model.rn").write_bytes(content)
    return _parse, "model.rn", {"as_string": draw.random() < 0.5}


def _parse(path, *, as_string):
    text = Path(path).read_bytes().decode(errors="surrogateescape") if as_string else read_model(path)
    try:
        network = parse(text)
    except ModelError as error:
        assert all(1 <= found.line <= len(text.splitlines()) + 1 for found in error.diagnostics)
        raise
    _check_tree(network)
    assert network.classification.family
    with must_succeed():
        assert parse(expand(network)).signature == network.signature


def _check_tree(network):
    for name, equation in network.equations.items():
        variable = network.variables[name]
        assert equation.value.type == (Random(variable.type) if variable.random else variable.type)
    roots = [
        equation.value
        for equation in (*network.equations.values(), *network.priors.values(), *network.penalties)
    ]
    for expr in e.walk(*roots):
        assert type(expr).__module__ == e.__name__
        kinds = {type(part.type) for part in expr.operands()}
        if isinstance(expr, e.Apply):
            assert len(kinds) == 1
            assert kinds != {Real} or len({part.type for part in expr.args} - {Real()}) <= 1
        elif isinstance(expr, e.Convert):
            assert (type(expr.value.type), type(expr.type)) in CONVERSIONS
        elif isinstance(expr, e.If):
            assert (expr.condition.type, expr.then.type, expr.otherwise.type) == (
                Boolean(),
                expr.type,
                expr.type,
            )
        elif isinstance(expr, e.Match):
            assert kinds == {Categorical}
            assert {result.type for result in expr.results} == {expr.type}
        elif isinstance(expr, e.LogDensity):
            assert expr.distribution.type == Random(expr.value.type)
            assert expr.type in (Real(), expr.value.type)
        elif isinstance(expr, e.Distribution) and expr.family == "ZeroInflated":
            assert (type(expr.args[0].type), expr.args[1].type) == (Real, expr.type)
        elif isinstance(expr, e.Contract | e.Concat | e.Distribution | e.Switch | e.Call | e.Dropout):
            assert kinds <= {Real}
