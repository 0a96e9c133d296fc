"""Graph networks, and graphs with cycles, loops, repeated links, isolated nodes and no nodes."""

import numpy as np

import recnet
from recnet import Structures

GCN = """model GCN over graphs
input  x     : real[3]
state  norm  : real
state  h     : real[4]
state  z     : real[3]
output label : categorical(3)
param W : real[4, 3]
param b : real[4]
param C : real[3, 4]
param d : real[3]
norm = 1 / sqrt(degree + 1)
h = relu(norm * (norm * (W @ x) + sum(k in neighbors: q[k] norm * (W @ q[k] x))) + b)
z = C @ (norm * (norm * h + sum(k in neighbors: q[k] norm * q[k] h))) + d
label ~ Categorical(logits = z)
"""
GAT = """model GAT over graphs
input  x     : real[3]
state  z     : real[2, 3]
state  h     : real[6]
state  s, t  : real[3]
output label : categorical(3)
param W : real[6, 3]
param a, c : real[2, 3]
param b : real[6]
param C : real[3, 6]
param a2, c2, d : real[3]
z = reshape(W @ x, 2, 3)
let mixed = attend(k in neighbors: leaky_relu(sum(a * q[k] z + c * z, axis = 1), 0.2), q[k] z)
h = tanh(reshape(mixed, 6) + b)
s = C @ h
t = attend(k in neighbors: leaky_relu(a2 @ q[k] s + c2 @ s, 0.2), q[k] s) + d
label ~ Categorical(logits = t)
"""
GIN = """model GIN over graphs
input  x    : real[3]
input  bond : categorical(2) per link
state  h    : real[3] for 3 rounds
output y    : real per structure
param B    : real[3, bond, 3]
param U, V : real[3, 3, 3]
param a, b : real[3, 3]
param eps, w : real[3]
start h = x
let heard = sum(k in neighbors: relu(q[k] h + B[round, bond[k]]))
h = layer_norm(V[round] @ relu(U[round] @ ((1 + eps[round]) * h + heard) + a[round]) + b[round])
y ~ Normal(w @ sum(v in nodes: h[v]), 1)
"""
DMPNN = """model DMPNN over graphs
input  x     : real[3]
input  bond  : categorical(2) per link
state  m     : real[4] per link for 2 rounds
state  total : real[4]
state  h     : real[4]
output y     : real per structure
param A, F : real[4, 3]
param B    : real[bond, 4]
param W, O : real[4, 4]
param w    : real[4]
param sd   : positive
start m[k] = relu(A @ q[k] x + B[bond[k]])
total = sum(k in neighbors: m[k])
m[k] = relu(A @ q[k] x + B[bond[k]] + W @ (q[k] total - q[k] m[k]))
h = relu(F @ x + O @ total)
y ~ Normal(w @ mean(v in nodes: h[v]), sd)
"""
FIXED_POINT = """model FixedPoint over graphs
input  x     : real[3]
input  bond  : categorical(2) per link
state  h     : real[3] until stable
output y     : real per structure
output label : categorical(3)
param A, U, C : real[3, 3]
param B : real[bond, 3]
param w : real[3]
h = tanh(A @ x + 0.4 * mean(k in neighbors: U @ q[k] h + B[bond[k]]))
y ~ Normal(w @ sum(v in nodes: h[v]), 1)
label ~ Categorical(logits = C @ h)
"""

_PAIRS = [
    (6, [(0, 1), (1, 2), (2, 0), (2, 3), (2, 3), (3, 2), (4, 4), (4, 3), (4, 4)]),
    (0, []),
    (1, []),
    (1, [(0, 0)]),
    (9, np.random.default_rng(0).integers(8, size=(24, 2)).tolist()),
]


def graphs():
    """Each graph as the arguments of `from_edges`."""
    rng = np.random.default_rng(1)
    return [
        {
            "pairs": np.array(pairs, int).reshape(-1, 2),
            "count": count,
            "nodes": {"x": rng.normal(size=(count, 3)), "label": rng.integers(3, size=count)},
            "links": {"bond": rng.integers(2, size=len(pairs))},
            "graph": {"y": rng.normal()},
        }
        for count, pairs in _PAIRS
    ]


def structures(some=None):
    return Structures.concat(Structures.from_edges(**graph) for graph in some or graphs())


def with_random_weights(text, **options):
    model, rng = recnet.compile_source(text, dtype="float64", **options), np.random.default_rng(2)
    model.params.update({n: rng.normal(0.1, 0.6, x.shape) for n, x in model.params.items() if n != "sd"})
    return model


def differences(function, params, step=1e-6):
    """The gradient of a function of a dict of arrays, by central differences."""
    found = {name: np.zeros(value.shape) for name, value in params.items()}
    for name, slopes in found.items():
        for at in np.ndindex(slopes.shape):
            move = np.zeros(slopes.shape)
            move[at] = step
            ahead, behind = (function({**params, name: params[name] + sign * move}) for sign in (1, -1))
            slopes[at] = (ahead - behind) / (2 * step)
    return found
