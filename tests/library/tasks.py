"""Small seeded tasks, none of which can be solved by looking at one node at a time."""

import numpy as np

from recnet import Structures


def _sequences(**attributes):
    return Structures.from_sequences({name: list(rows) for name, rows in attributes.items()})


def _chains(rng, stay, shape=(60, 50)):
    """Markov chains of 0s and 1s that keep their value with the probability `stay`."""
    return (rng.integers(2, size=(shape[0], 1)) + (rng.random(shape) > stay).cumsum(axis=1)) % 2


def _binary_tree(rng, leaves):
    """Each node's children, children first."""
    children, roots = [[] for _ in range(leaves)], list(range(leaves))
    while len(roots) > 1:
        at = rng.integers(len(roots) - 1)
        children.append(roots[at : at + 2])
        roots[at : at + 2] = [len(children) - 1]
    return children


def _trees(rng, describe, count=600):
    shapes = [_binary_tree(rng, rng.integers(2, 9)) for _ in range(count)]
    return Structures.from_records({"children": children} | describe(children) for children in shapes)


def _upward(children, at_leaf, combine):
    values = []
    for below in children:
        values.append(combine(*(values[child] for child in below)) if below else at_leaf())
    return values


def echo(rng):
    """A filter over earlier inputs. Its deviation is 1.1, and the present input says nothing of it."""
    u = rng.normal(size=(200, 20))
    delayed = np.pad(u, ((0, 0), (2, 0)))
    return _sequences(u=u, y=delayed[:, 1:-1] - 0.5 * delayed[:, :-2])


def feedback(rng):
    """A system with a long memory and noise of 0.1. From the last three inputs alone, the error is over 1."""
    u, y = rng.normal(size=(200, 20)), np.zeros((200, 20))
    for t in range(1, 20):
        y[:, t] = 0.9 * y[:, t - 1] + u[:, t - 1] + rng.normal(0, 0.1, 200)
    return _sequences(u=u, y=y)


def first_symbol(rng):
    rows = [rng.choice(list("abc"), rng.integers(8, 16)).tolist() for _ in range(600)]
    return Structures.from_sequences(rows, graph={"label": [row[0] for row in rows]})


def formulas(rng):
    """The truth of formulas of `nand` and `nor`, about half of which are true."""

    def describe(children):
        symbols = [str(rng.choice(["nand", "nor"] if below else ["T", "F"])) for below in children]
        values = []
        for symbol, below in zip(symbols, children, strict=True):
            inputs = [values[child] for child in below]
            values.append({"T": True, "F": False, "nand": not all(inputs), "nor": not any(inputs)}[symbol])
        return {"nodes": {"symbol": symbols}, "graph": {"label": values[-1]}}

    return _trees(rng, describe, 1500)


def leftmost_leaf(rng):
    def describe(children):
        symbols = ["f" if below else str(rng.choice(["a", "b"])) for below in children]
        return {"nodes": {"symbol": symbols}, "graph": {"label": symbols[0]}}

    return _trees(rng, describe)


def parity(rng):
    """Bits at the leaves, and at every node the parity of those below it."""

    def describe(children):
        labels = _upward(children, lambda: int(rng.integers(2)), lambda left, right: left ^ right)
        words = [None if below else label for below, label in zip(children, labels, strict=True)]
        return {"nodes": {"word": words, "label": labels}}

    return _trees(rng, describe)


def signed_sums(rng):
    """DAGs in which a node adds or subtracts half of each child, as the link says. The deviation is 1.4."""
    records = []
    for _ in range(800):
        children = [[]] + [[node - 1, *rng.integers(node, size=node % 3).tolist()] for node in range(1, 6)]
        signs = [rng.choice([-1, 1], len(below)).tolist() for below in children]
        values = rng.choice([-1.0, 1.0], 6)
        nodes = {"symbol": values.tolist()}
        for node, below in enumerate(children):
            values[node] += values[below] @ signs[node] / 2
        records.append(
            {"children": children, "nodes": nodes, "links": {"link": signs}, "graph": {"y": values[-1]}}
        )
    return Structures.from_records(records)


def parents_form(rng):
    def describe(children):
        forms, tags = rng.choice(list("abc"), len(children)).tolist(), ["root"] * len(children)
        for form, below in zip(forms, children, strict=True):
            for child in below:
                tags[child] = form
        return {"nodes": {"form": forms, "deprel": ["dep"] * len(forms), "upos": tags}}

    return _trees(rng, describe, 300)


def sticky_bits(rng):
    """Fair bits, worth -0.69 each if taken alone and -0.21 as the chain that they are."""
    return _sequences(symbol=_chains(rng, 0.95))


def running_parity(rng):
    bits = rng.integers(2, size=(100, 12))
    return _sequences(symbol=bits, label=bits.cumsum(axis=1) % 2)


def interleaved_bits(rng):
    """Two sticky chains that take turns, so that a bit says nothing of the next one."""
    return _sequences(symbol=np.stack([_chains(rng, 0.95, (60, 25)) for _ in range(2)], 2).reshape(60, 50))


def two_switches(rng):
    """Four levels and a little noise. A step is worth -1.2 if taken alone, and -0.23 under the true model."""
    return _sequences(y=4 * _chains(rng, 0.95) + 1.5 * _chains(rng, 0.95) + rng.normal(0, 0.2, (60, 50)))


def switched_echo(rng):
    """The last input, raised or lowered by a hidden chain. Without either, a step is worth under -1.4."""
    u = rng.normal(size=(60, 50))
    y = np.pad(u, ((0, 0), (1, 0)))[:, :-1] + 4 * _chains(rng, 0.95) - 2 + rng.normal(0, 0.2, u.shape)
    return _sequences(u=u, y=y)


def copied_upward(rng):
    """Fair bits at the leaves, and above them the left child's: -0.69 a node alone, and -0.39 in truth."""

    def describe(children):
        return {"nodes": {"symbol": _upward(children, lambda: int(rng.integers(2)), lambda left, _: left)}}

    return _trees(rng, describe, 200)


def copied_downward(rng):
    """A fair bit at the root, which a child keeps 19 times in 20: -0.69 a node alone, and -0.25 in truth."""

    def describe(children):
        bits = [int(rng.integers(2))] * len(children)
        for node in reversed(range(len(children))):
            for child in children[node]:
                bits[child] = bits[node] ^ (rng.random() < 0.05)
        return {"nodes": {"symbol": bits}}

    return _trees(rng, describe, 200)


def two_regimes(rng):
    """An autoregression whose coefficient is 0.9 for some twenty steps, and then -0.9."""
    phi, y = np.array([0.9, -0.9])[_chains(rng, 0.95, (10, 100))], rng.normal(size=(10, 100))
    for t in range(1, 100):
        y[:, t] += phi[:, t] * y[:, t - 1]
    return _sequences(y=y)


def visits(rng):
    """Patients who worsen by a stage every four years or so, are seen yearly, and whose deaths are timed."""
    patients = []
    for onsets in rng.exponential(4, (100, 3)).cumsum(axis=1):
        times = np.append(np.arange(0, onsets[-1]), onsets[-1])
        patients.append({"time": times, "stage": 1 + np.searchsorted(onsets, times, "right")})
    return Structures.from_sequences(patients)


def tracks(rng):
    """Animals that take short steps in any direction for a while, and then long steps straight on."""
    travelling = _chains(rng, 0.9, (5, 200))
    step = rng.gamma(2, np.array([0.2, 2])[travelling]) * (rng.random(travelling.shape) > 0.01)
    return _sequences(step=step, angle=rng.vonmises(0, np.array([0.1, 4])[travelling]))


def noisy_walks(rng):
    """Steps and noise of deviation 1. Without the first values, that is -1.9 for each node."""
    return _sequences(y=rng.normal(size=(3, 200)).cumsum(axis=1) + rng.normal(size=(3, 200)))


def inherited_traits(rng):
    """Brownian motion of rate 1 at every node. Independent values would have about -2 for each node."""

    def describe(children):
        trait = np.zeros(len(children))
        for node in reversed(range(len(children))):
            trait[children[node]] = trait[node] + rng.normal(size=len(children[node]))
        trait[-1] = np.nan
        return {"nodes": {"length": np.ones(len(children)), "trait": trait}}

    return _trees(rng, describe, count=100)


def two_paces(rng):
    """Chains that seldom change, and chains that seldom stay. One chain for both is worth -0.69 a node."""
    return _sequences(symbol=np.vstack([_chains(rng, stay, (30, 50)) for stay in (0.95, 0.05)]))


def _evolved(rng, children, lengths, size):
    """Values that are drawn anew, evenly, at the rate 1 along each branch."""
    values = rng.integers(size, size=len(children))
    for node in reversed(range(len(children))):
        for child in children[node]:
            values[child] = values[child] if rng.exponential() < lengths[child] else values[node]
    return values


def slow_traits(rng):
    """A trait that changes on one branch in twenty: -0.69 a node alone, and -0.25 in truth."""

    def describe(children):
        lengths = np.full(len(children), 0.1)
        return {"nodes": {"length": 20 * lengths, "trait": _evolved(rng, children, lengths, 2)}}

    return _trees(rng, describe, 200)


def aligned_sites(rng):
    """Sites of several rates on one tree, whose file makes each branch ten times too long."""
    children, sites = _binary_tree(np.random.default_rng(0), 5), []
    for rate in rng.gamma(0.5, 2, 500):
        codes = _evolved(rng, children, np.full(len(children), 0.1 * rate), 4)
        bases = [None if below else "ACGT"[code] for below, code in zip(children, codes, strict=True)]
        sites.append({"children": children, "nodes": {"length": np.ones(len(children)), "base": bases}})
    return Structures.from_records(sites)


def communities(rng):
    """Three groups that link mostly among themselves. A node's own words tell its group 60 times in 100."""
    groups, sources = np.arange(300) % 3, rng.integers(300, size=1200)
    targets = np.where(rng.random(1200) < 0.95, sources % 3, rng.integers(3, size=1200))
    pairs = np.c_[sources, targets + 3 * rng.integers(100, size=1200)]
    topics = np.where(rng.random(300) < 0.4, groups, rng.integers(3, size=300))
    words = [[f"{topic}.{word}" for word in rng.integers(5, size=3)] for topic in topics]
    return Structures.from_edges(pairs, count=300, nodes={"words": words, "label": groups})


def _rings(rng, describe, count=400):
    """Rings of eight nodes, of which three are `a`. `describe` is told how many links join two of those."""
    pairs, rings = np.c_[np.arange(8), np.roll(np.arange(8), 1)], []
    for _ in range(count):
        symbols = rng.permutation(list("aaabbbbb"))
        rings.append(
            Structures.from_edges(pairs, **describe(symbols, int((symbols[pairs] == "a").all(1).sum())))
        )
    return Structures.concat(rings)


def adjacent_atoms(rng):
    """The number of links between two `a`, in the attributes of molecules. Its deviation is 0.6."""
    atoms = {name: [0] * 8 for name in ("hydrogens", "charge", "hybridization", "ring", "aromatic")}
    links = {"bond": ["single"] * 8}
    return _rings(
        rng, lambda symbols, y: {"nodes": {"element": symbols} | atoms, "links": links, "graph": {"y": y}}
    )


def adjacent_symbols(rng):
    """The same number as a class. The largest class has 57 %."""
    return _rings(rng, lambda symbols, y: {"nodes": {"symbol": symbols}, "graph": {"label": y}})


def like_leaves(rng):
    """Whether two trees have the same leftmost leaf."""
    sides = leftmost_leaf(rng), leftmost_leaf(rng)
    same = np.asarray(sides[0].graph["label"]) == np.asarray(sides[1].graph["label"])
    return Structures.join(*sides).with_attributes(graph={"label": same.astype(int)})


def mirrored(rng):
    """Each target is its source with the children of every node the other way round."""
    shapes = [_binary_tree(rng, rng.integers(2, 5)) for _ in range(600)]
    symbols = [[str(rng.choice(list("fg" if below else "abc"))) for below in shape] for shape in shapes]
    sources, targets = (
        Structures.from_records(
            {"children": [below[::step] for below in shape], "nodes": {"symbol": own}}
            for shape, own in zip(shapes, symbols, strict=True)
        )
        for step in (1, -1)
    )
    return Structures.pairs(sources, targets)
