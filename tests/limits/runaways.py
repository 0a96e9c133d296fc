"""Small inputs that ask for far too much. Run as a module, it tries each in a process under caps.

Each case writes its files in the current folder, and returns the arguments of the command.
"""

import gzip
import json
import os
import resource
import sys
import tempfile
import traceback
from pathlib import Path

MEMORY = 1 << 30
SECONDS = 10
START = "model M over trees(outdegree = 2)\nconst n = 2\ninput x : real\nstate h : real\n"


def file(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def check(statements, *options):
    return ["check", file("m.rn", START + statements), *options]


def data(name, content, *options):
    return ["data", file(name, content), *(part for each in options for part in ("--data-option", each))]


def lines(template, count, between="\n"):
    """`{0}` counts from 0, and `{1}` from 1."""
    return between.join(template.format(i, i + 1) for i in range(count))


def endless(start, unit):
    """Gzip members may follow one another, so 64 GiB take no time to make."""
    return gzip.compress(start) + gzip.compress(unit * ((1 << 24) // len(unit))) * 4096


def fit(text, content, *options):
    return [
        "fit",
        file("m.rn", text),
        file("d.jsonl", content),
        "-o",
        "out",
        "--backend",
        "reference",
        *options,
    ]


def parameters():
    text = START + "param w : real[n, n]\nh = sum(w @ w[0]) * x\noutput y : real\nedge h -> y"
    return fit(text, '{"nodes": {"x": [1], "y": [1]}}', "--set", "n=1000000")


def value():
    text = START + "input c : categorical(10 ** 9)\nh = sum(onehot(c))\noutput y : real\nedge h -> y"
    return fit(text, '{"nodes": {"x": [1], "c": [1], "y": [1]}}')


def frontier():
    text = START + "state g : real[10 ** 9]\nfrontier g = 1\ng = x + q1^-1 g\nh = sum(g)\n"
    return fit(text + "output y : real\nedge h -> y", '{"nodes": {"x": [1], "y": [1]}}')


def inference():
    text = "model M over dags(outdegree = 2)\nstate S : categorical(4)\noutput y : categorical(2)\n"
    side = 16
    children = [[i - 1 if i % side else None, i - side if i >= side else None] for i in range(side**2)]
    grid = json.dumps({"children": children, "nodes": {"y": [0] * side**2}})
    return fit(text + "edge S -> S : q1^-1, q2^-1\nedge S -> y", grid)


def drawing():
    chain = json.dumps({"nodes": {"x": [0.5] * 20_000}})
    return ["inspect", file("m.rn", START + "h = x + q1^-1 h"), file("d.jsonl", chain), "--format", "dot"]


def entities():
    levels = lines('<!ENTITY e{1} "' + "&e{0};" * 10 + '">', 30)
    body = '<graphml><graph><node id="&e30;"/></graph></graphml>'
    return data("d.graphml", f'<!DOCTYPE graphml [<!ENTITY e0 "ha">{levels}]>{body}')


def tu(edges, graphs):
    file("DS_graph_indicator.txt", graphs)
    return data("DS_A.txt", edges)


def summary():
    import recnet

    model = recnet.compile_source(START + "param w : real[500, 500]\nh = w[0, 0] * x", backend="reference")
    model.save("fitted")
    return ["summary", "fitted", file("d.jsonl", '{"nodes": {"x": [1]}}'), "--backend", "reference"]


def classes():
    names = lines("C{}", 40, ", ")
    text = f"model M over nodes\nstate {names} : categorical(2) per structure\nparam p : probability\n"
    text += f"{names} ~ Bernoulli(p)\noutput y : real\ny ~ Normal({lines('C{}', 40, ' + ')}, 1)"
    return fit(text, '{"nodes": {"y": [1]}}')


def residuals():
    import recnet

    text = (Path(__file__).parents[1] / "predictive" / "cases" / "two_ways.rn").read_text()
    recnet.compile_source(text, backend="reference").save("fitted")
    steps = file("d.jsonl", json.dumps({"nodes": {"y": [0.5] * 5000}}))
    return ["predict", "fitted", steps, "--what", "residuals", "--backend", "reference"]


def includes(selections):
    """Each file includes the next one twice."""
    for level in range(40):
        names = [f", [p, {side}{level}]" if selections else "" for side in "ab"]
        file(f"{level}.ax", "".join(f"include('{level + 1}.ax'{each}).\n" for each in names))
    file("40.ax", lines("fof(a{0}, axiom, p).\nfof(b{0}, axiom, p).", 40) + "fof(p, axiom, p).")
    return data("d.p", "include('0.ax').", "skip_bad=true")


def product(count, before=""):
    return data("d.dot", f"digraph {{ {before} {{{lines('a{}', count)}}} -> {{{lines('b{}', count)}}} }}")


def paths(count, length):
    edges = (f"{at}, {at + 1}\n" for at in range(1, count * length) if at % length)
    return [*tu("".join(edges), lines("{1}\n" * length, count, "")), "--data-option", "roots=all"]


def vectors(content):
    from recnet import read_vectors

    return lambda: read_vectors(file("v.txt.gz", content))


DOUBLING = "fn f0(v) = v + 1\n" + lines("fn f{1}(v) = f{0}(v) + f{0}(v)", 80) + "\nh = f80(x)"
WIDE = 4000
GRAPHML_KEYS = lines('<key id="k{0}" for="node" attr.name="k{0}"><default>1</default></key>', WIDE)
GRAPHML_NODES = lines('<node id="n{}"/>', WIDE)
CONLLU = "# k{} = 1\n1\ta\ta\tX\t_\t_\t0\troot\t_\t_\n"

# The limit that each passes.
PAST_A_LIMIT = {
    "a long model": ("model_bytes", lambda: check("#" * 2**20)),
    "deep brackets": ("nesting", lambda: check("h = " + "(" * 20_000 + "x" + ")" * 20_000)),
    "a long shift": ("shift_steps", lambda: check("h = q1^-1000000000 x")),
    "a fn that doubles": ("operations", lambda: check(DOUBLING)),
    "a huge size": ("memory", lambda: check("param w : real[10 ** 18]\nh = x")),
    "a huge size by --set": ("memory", parameters),
    "a huge value": ("memory", value),
    "a huge frontier": ("memory", frontier),
    "exact inference on a grid": ("memory", inference),
    "a large drawing": ("drawing_vertices", drawing),
    "a large summary": ("summary_entries", summary),
    "many latent classes": ("classes", classes),
    "residuals that each take a pass": ("residual_nodes", residuals),
    "endless gzip": ("memory", lambda: data("d.terms.gz", endless(b"", b"a\n"))),
    "an endless line of vectors": ("memory", lambda: vectors(endless(b"a", b" 1"))),
    "billions of AIGER inputs": ("memory", lambda: data("d.aig", "aig 4000000000 4000000000 0 0 0\n")),
    "includes that double": ("operations", lambda: includes(selections=True)),
    "a DOT product": ("memory", lambda: product(10_000)),
    "a DOT product with defaults": ("memory", lambda: product(500, f"edge [{lines('k{}=1', 2000)}]")),
    "all roots of a large graph": ("memory", lambda: paths(1, 20_000)),
    "all roots of many graphs": ("memory", lambda: paths(200, 100)),
    "a name for each JSON value": (
        "memory",
        lambda: data("d.jsonl", lines('{{"nodes": {{"k{}": [1]}}}}', WIDE)),
    ),
    "a name for each DOT value": (
        "memory",
        lambda: data("d.dot", f"digraph {{{lines('n{0} [k{0}=1]', WIDE)}}}"),
    ),
    "a name for each annotation": ("memory", lambda: data("d.nwk", f"({lines('a[&k{}=1]', WIDE, ',')});")),
    "a name for each comment": ("memory", lambda: data("d.conllu", lines(CONLLU, WIDE))),
    "defaults for each DOT node": (
        "memory",
        lambda: data("d.dot", f"digraph {{ node [{lines('k{}=1', WIDE)}] {lines('n{}', WIDE)} }}"),
    ),
    "defaults for each GraphML node": (
        "memory",
        lambda: data("d.graphml", f"<graphml>{GRAPHML_KEYS}<graph>{GRAPHML_NODES}</graph></graphml>"),
    ),
}

# No limit would make these right, so they are errors in the model or the data. With words of each message.
WRONG = {
    "a tower of powers": ("too large", lambda: check("const m = " + " ** ".join("2" * 9) + "\nh = m")),
    "a tower of carets": ("`**`", lambda: check("const m = " + "^".join("2" * 9) + "\nh = m")),
    "a tower by --set": ("too large", lambda: check("const m = n ** n ** n\nh = m", "--set", "n=1000000")),
    "a long number by --set": ("so large an integer", lambda: check("h = n", "--set", "n=" + "9" * 1000)),
    "XML entities": ("entit", entities),
    "billions of AIGER outputs": ("the end of the file", lambda: data("d.aag", "aag 0 0 0 4000000000 0\n")),
    "billions of TU graphs": ("no graph 2000000000", lambda: tu("1, 2\n", "2000000000\n" * 2)),
    "billions of TU nodes": ("no node 2000000000", lambda: tu("1, 2000000000\n", "1\n1\n")),
    "billions of PHYLIP sites": (
        "4,000,000,000",
        lambda: data("d.nwk", "(a,b);", "alignment=" + file("a.phy", "2 4000000000\na AC\nb AC\n")),
    ),
    "billions of PHYLIP sequences": (
        "4,000,000,000",
        lambda: data("d.nwk", "(a,b);", "alignment=" + file("a.phy", "4000000000 2\na AC\nb AC\n")),
    ),
}

HARMLESS = {"a file that is included twice at each level": (None, lambda: includes(selections=False))}


def _attempt(case):
    from recnet import RecnetError
    from recnet.cli import main

    try:
        call = case()
        return call() if callable(call) else main(call)
    except SystemExit as exit:
        return exit.code
    except RecnetError as error:
        print(error, file=sys.stderr)
        return 1


def _in_a_child(case):
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
        if not (child := os.fork()):
            try:
                os.chdir(folder)
                os.dup2(output.fileno(), 1)
                os.dup2(output.fileno(), 2)
                resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))
                status = _attempt(case)
            except BaseException:
                traceback.print_exc()
                status = 70
            sys.stdout.flush()
            os._exit(status or 0)
        _, status, usage = os.wait4(child, 0)
        output.seek(0)
        return {
            "status": os.waitstatus_to_exitcode(status),
            "output": output.read()[-2000:],
            "seconds": round(usage.ru_utime + usage.ru_stime, 2),
            "peak": usage.ru_maxrss * 1024,
        }


def main():
    # Before the import, which takes the default of `memory` from the cap.
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    import recnet.cli

    recnet.compile_source(START + "h = x", backend="reference")  # So that no child has to load the grammar.

    cases = PAST_A_LIMIT | WRONG | HARMLESS
    print(json.dumps({name: _in_a_child(cases[name][1]) for name in sys.argv[1:] or cases}, indent=1))


if __name__ == "__main__":
    main()
