"""How the CPU time and the memory of the front end, code generation, readers and inference grow with size.

`python benchmarks/growth.py [CASE...]` measures each case at a usual size and at ten times that, each in a
process of its own, and prints a Markdown table. Where growth is in proportion, the ratios are about 10.
"""

import json
import multiprocessing
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import memory
import recnet
import recnet_dsl
from graph_workload import ATOMS, BONDS
from recnet import library
from recnet.automata import Automaton
from recnet.compiler.pipeline import generate
from workload import model_file

Case = Callable[[int], Callable[[], object]]
"""Prepares an input of a size, and returns the work to measure."""

_REPEATS = 3


def _lines(template: str, count: int, between: str = "\n") -> str:
    """`{0}` counts from 0, `{1}` from 1 and `{2}` from 2. `{3}` is the parent of `{1}` in a binary tree."""
    return between.join(template.format(i, i + 1, i + 2, i // 2) for i in range(count))


def _file(text: str, name: str = "data") -> str:
    Path(name).write_text(text)
    return name


def _reader(format: str, text: Callable[[int], str], **options: Any) -> Case:
    return lambda size: partial(recnet.read, _file(text(size)), format=format, **options)


def _model(layers: int) -> str:
    layer = (
        "param A{1}, B{1} : real[8, 8]\nstate h{1} : real[8]\nh{1} = tanh(A{1} @ h{0} + B{1} @ (q1^-1 h{1}))"
    )
    start = "model M over trees(outdegree = 2)\ninput h0 : real[8]\noutput y : real\n"
    return f"{start}{_lines(layer, layers)}\nedge h{layers} -> y\n"


def _nested(leaves: int, leaf: str, pair: str) -> str:
    level = [leaf.format(i) for i in range(leaves)]
    while len(level) > 1:
        odd = level[-1:] * (len(level) % 2)
        level = [pair.format(*two) for two in zip(level[::2], level[1::2], strict=False)] + odd
    return level[0]


def _jsonl(nodes: int) -> str:
    children = [[child for child in (2 * i + 1, 2 * i + 2) if child < nodes] for i in range(nodes)]
    return json.dumps({"children": children, "nodes": {"word": [f"w{i}" for i in range(nodes)]}}) + "\n"


def _conllu(nodes: int) -> str:
    return _lines("{1}\tw{0}\tw\tNOUN\t_\t_\t{3}\tdep\t_\t_", nodes) + "\n\n"


def _dot(nodes: int) -> str:
    return "digraph {\n" + _lines('n{1} [label="w{0}"]; n{3} -> n{1} [w=1]', nodes) + "}\n"


def _graphml(nodes: int, graphs: int = 1) -> str:
    node = '<node id="n{1}"><data key="w">{0}</data></node><edge source="n{3}" target="n{1}"/>'
    graph = f'<graph edgedefault="directed"><node id="n0"/>{_lines(node, nodes)}</graph>'
    return f'<graphml><key id="w" for="node" attr.name="w" attr.type="int"/>{graph * graphs}</graphml>'


def _molfile(atoms: int) -> str:
    table = _lines("    0.0000    0.0000    0.0000 C   0  0", atoms) + _lines(
        "\n{1:3}{2:3}  1", atoms - 1, ""
    )
    return f"m\n\n\n{atoms:3}{atoms - 1:3}  0  0  0  0  0  0  0  0999 V2000\n{table}\nM  END\n$$$$\n"


def _ct(atoms: int) -> str:
    return f"m\n{atoms} {atoms - 1}\n" + "0 0 0 C\n" * atoms + _lines("{1} {2} 1 1", atoms - 1)


def _aiger(gates: int) -> str:
    rows = "".join(f"{2 * i + 4} {2 * i + 2} {2 * (i // 2) + 3}\n" for i in range(gates))
    return f"aag {gates + 1} 1 0 1 {gates}\n2\n{2 * gates + 2}\n{rows}"


def _tu(nodes: int, each: int) -> Callable[[], object]:
    starts = range(1, nodes + 1, each)
    edges = (f"{start + (i - 1) // 2}, {start + i}\n" for start in starts for i in range(1, each))
    _file("".join(f"{i // each + 1}\n" for i in range(nodes)), "DS_graph_indicator.txt")
    return partial(recnet.read, _file("".join(edges), "DS_A.txt"))


def _alignment(nodes: int) -> Callable[[], object]:
    fasta = _file(_lines(">t{0}\n" + "ACGT" * (nodes // 80), 10), "fasta")
    return partial(recnet.read, _file(_nested(10, "t{}", "({},{})") + ";"), format="newick", alignment=fasta)


def _queries(name: str, data: recnet.Structures, *more: str) -> Callable[[], object]:
    """A library model's likelihood, gradient and posteriors, and `more` queries, on new data."""
    model = recnet.compile_source(library.text(name), threads=1)
    model.prepare(data)

    def work() -> None:
        fresh = data[:]
        for query in ("log_likelihood", "gradient", "posteriors", *more):
            getattr(model, query)(fresh)

    return work


def _steps(steps: int) -> Callable[[], object]:
    series = recnet.Structures.from_sequences([{"y": np.random.default_rng(0).normal(size=steps).cumsum()}])
    return _queries("local_trend", series, "filter", "residuals")


def _tree(tips: int) -> str:
    return _file(_nested(tips, "t{}:0.1", "({},{}):0.1") + ";")


def _traits(tips: int) -> Callable[[], object]:
    tree = recnet.read(_tree(tips), format="newick")
    traits = np.where(tree.heights == 0, np.random.default_rng(0).normal(size=tree.offsets[-1]), np.nan)
    return _queries("ornstein_uhlenbeck", tree.with_attributes(nodes={"trait": traits}))


def _sites(tips: int, sites: int) -> Callable[[], object]:
    bases = np.random.default_rng(0).choice(list("ACGT"), (tips, sites))
    fasta = _file("".join(f">t{tip}\n{''.join(row)}\n" for tip, row in enumerate(bases)), "fasta")
    return _queries("gtr", recnet.read(_tree(tips), format="newick", alignment=fasta))


def _edges(nodes: int) -> np.ndarray:
    """Ten links for each node. One link in a hundred ends at one of ten hubs."""
    rng = np.random.default_rng(0)
    pairs = np.stack([np.arange(nodes).repeat(10), rng.integers(nodes, size=10 * nodes)], axis=1)
    pairs[::100, 1] = rng.integers(10, size=len(pairs[::100]))
    return pairs


def _edge_table(nodes: int) -> Callable[[], object]:
    text = "source,target\n" + "".join(f"n{a},n{b}\n" for a, b in _edges(nodes).tolist())
    return partial(recnet.read, _file(text), format="edges")


def _graph(nodes: int) -> recnet.Structures:
    """A graph with the attributes that each of the benchmark's graph networks reads."""
    rng, pairs = np.random.default_rng(1), _edges(nodes)
    texts = np.array([" ".join(map(str, bag)) for bag in rng.integers(1000, size=(1000, 8)).tolist()], object)
    at_nodes = {name: rng.integers(4, size=nodes) for name in ATOMS}
    at_nodes |= {"words": texts[rng.integers(len(texts), size=nodes)], "label": rng.integers(7, size=nodes)}
    at_nodes |= {"x": rng.standard_normal((nodes, 16), np.float32)}
    links = {name: rng.integers(2, size=len(pairs)) for name in BONDS}
    return recnet.Structures.from_edges(pairs, count=nodes, nodes=at_nodes, links=links, graph={"y": 1.0})


def _epoch(name: str, nodes: int) -> Callable[[], object]:
    """A whole `fit` of one epoch, by a new model on new data."""
    data, constants = _graph(nodes), {} if name == "gat" else {"n": 8 if name == "dmpnn" else 16}

    def work() -> None:
        model = recnet.compile(model_file(name), constants=constants, dtype="float32", threads=1)
        model.fit(data[:], epochs=1, progress=False)

    return work


def _fixed_point(nodes: int, keep: float) -> Callable[[], object]:
    """A gradient through a fixed point, whose rounds are in inverse proportion to 1 - `keep`."""
    data = _graph(nodes)

    def work() -> None:
        model = recnet.compile(model_file("fixed_point"), dtype="float32", threads=1)
        model.params["keep"] = keep
        model.gradient(data[:])

    return work


def _timbuk(rules: int) -> Callable[[], object]:
    start = (
        f"Ops a:0 f:2\nAutomaton A\nStates {_lines('q{}', rules + 1, ' ')}\nFinal States q0\nTransitions\n"
    )
    return partial(Automaton.read, _file(f"{start}a -> q0\n{_lines('f(q{0},q{3}) -> q{1}', rules)}"))


# The text of one structure of about so many nodes.
_STRUCTURES: dict[str, Callable[[int], str]] = {
    "jsonl": _jsonl,
    "ptb": lambda nodes: _nested(nodes // 2, "(1 w{})", "(2 {} {})") + "\n",
    "terms": lambda nodes: _nested(nodes // 2, "w{}", "f({}, {})") + "\n",
    "inex": lambda nodes: "1:" + _nested(nodes // 2, "{}($)", "2({} {})") + "\n",
    "conllu": _conllu,
    "newick": lambda nodes: _nested(nodes // 2, "t{}:0.1", "({},{}):0.2") + ";\n",
    "dot": _dot,
    "tptp": lambda nodes: f"fof(a, axiom, {_nested(nodes // 2, 'p{}', '({} => {})')}).\n",
    "python": lambda nodes: "def f(x):\n" + _lines("    if x > {0}: x = g(x)", nodes // 10) + "\n",
    "smiles": lambda nodes: "CC(O)" * (nodes // 3) + " m\n",
}


def _cases() -> Iterator[tuple[str, int, Case]]:
    """Each with its usual size: the layers of a model, and else nodes, rows or rules."""
    yield "front end", 30, lambda size: partial(recnet_dsl.parse, _model(size))
    yield "code generation", 10, lambda size: partial(generate, recnet_dsl.parse(_model(size)), "float32")
    for format, text in (_STRUCTURES | {"sdf": _molfile}).items():
        many = partial(lambda text, size: text(20) * (size // 20), text)
        yield f"{format}, many", 10_000, _reader(format, many)
        if format != "sdf":  # A molfile counts to 999.
            yield f"{format}, one", 1_000 if format == "smiles" else 10_000, _reader(format, text)
    yield "ct, one", 1_000, _reader("ct", _ct)
    yield "graphml, many", 10_000, _reader("graphml", lambda size: _graphml(20, size // 20))
    yield "graphml, one", 10_000, _reader("graphml", _graphml)
    yield "tu, many", 10_000, lambda size: _tu(size, 20)
    yield "tu, one", 10_000, lambda size: _tu(size, size)
    yield "csv, many", 10_000, _reader("csv", lambda size: "k,x\n" + _lines("k{3},{0}.5", size), by="k")
    yield "csv, one", 10_000, _reader("csv", lambda size: "k,x\n" + _lines("k{3},{0}.5", size))
    yield (
        "bench, one",
        10_000,
        _reader("bench", lambda size: "INPUT(0)\n" + _lines("{1} = OR({0}, {3})", size)),
    )
    yield "aiger, one", 10_000, _reader("aiger", _aiger)
    yield "alignment", 100_000, _alignment
    yield (
        "vectors",
        10_000,
        lambda size: partial(recnet.read_vectors, _file(_lines("w{0}" + " 0.5" * 50, size))),
    )
    yield "timbuk", 10_000, _timbuk
    yield "local_trend, steps", 50_000, _steps
    yield "ornstein_uhlenbeck, tips", 20_000, _traits
    yield "gtr, sites", 1_000, partial(_sites, 30)
    yield "gtr, tips", 100, partial(_sites, sites=300)
    yield "edges, one", 100_000, _edge_table
    yield "from_edges", 100_000, lambda size: partial(recnet.Structures.from_edges, _edges(size))
    for name in ("gcn", "gat", "gin", "dmpnn"):
        yield f"{name}, nodes", 100_000, partial(_epoch, name)
    yield "until stable, nodes", 100_000, partial(_fixed_point, keep=0.5)
    # The size is about the number of rounds in which float32 settles. Here memory should not grow at all.
    yield "until stable, rounds", 40, lambda rounds: _fixed_point(20_000, keep=2 ** (-23 / rounds))


CASES = {name: (size, case) for name, size, case in _cases()}


def _measure(name: str, factor: int) -> tuple[float, int]:
    """The least CPU time of a few runs, and the first one's peak memory above what was in use before."""
    size, case = CASES[name]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        case(size // 10)()  # Imports, and tables that are made once.
        work, times, peaks = case(size * factor), [], []
        # A virtual machine is slow to touch new memory, so even a long case runs twice.
        while len(times) < 2 or (len(times) < _REPEATS and sum(times) < 1):
            before, start = memory.settled(), time.process_time()
            work()
            times.append(time.process_time() - start)
            peaks.append(memory.peak() - before)
    return min(times), peaks[0]


def main() -> None:
    print("| Case | Size | Seconds | At 10 times | Ratio | MB | At 10 times | Ratio |\n" + "|---" * 8 + "|")
    for name in sys.argv[1:] or CASES:
        results = []
        for factor in (1, 10):
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
                results.append(pool.submit(_measure, name, factor).result())
        (short, small), (long, large) = results
        print(
            f"| {name} | {CASES[name][0]:,} | {short:.3f} | {long:.3f} | {long / short:.1f} "
            f"| {small / 1e6:.1f} | {large / 1e6:.1f} | {large / max(small, 1):.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
