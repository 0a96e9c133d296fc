"""Identifiable statistical models with true values, for data in any units."""

from dataclasses import dataclass, field

import numpy as np

import recnet

FAMILIES = {}


@dataclass
class Drawn:
    lines: str
    truth: dict
    inputs: dict = field(default_factory=dict)
    over: str = "nodes"

    @property
    def text(self):
        return f"model Drawn over {self.over}\n" + "\n".join(map(str.strip, self.lines.split(";"))) + "\n"


class Draws:
    """Sizes, units and values for one model."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.count = int(self.random.choice([600, 1200, 2400]))

    def scale(self, *shape):
        return 10 ** self.random.uniform(-6, 9, shape)

    def unit(self, *shape, digits=6):
        """A scale, and an offset of up to 10**digits times that."""
        scale, sign = self.scale(*shape), self.random.choice([-1, 0, 1, 1], shape)
        return scale, scale * sign * 10 ** self.random.uniform(0, digits, shape)

    def column(self, *shape, digits=6):
        scale, offset = self.unit(*shape, digits=digits)
        return offset + scale * self.normal(self.count, *shape), scale, offset

    def normal(self, *shape):
        return self.random.normal(size=shape)

    def between(self, low, high, *shape):
        return self.random.uniform(low, high, shape)

    def states(self, most=4):
        return int(self.random.integers(2, most + 1))

    def apart(self, count, gap=3.0):
        return self.random.permutation(np.cumsum(self.between(0.8, 1.5, count)) * gap)

    def rows(self, *shape, concentration=3.0):
        return self.random.dirichlet(np.full(shape[-1], concentration), shape[:-1])

    def moves(self, count, low=0.6):
        stay = self.between(low, 0.97, count)[:, None]
        return np.vstack([stay * np.eye(count) + (1 - stay) * self.rows(count, count), self.rows(count)])

    def covariances(self, *shape):
        roots = self.normal(*shape, 2 * shape[-1])
        return roots @ roots.swapaxes(-1, -2) / (2 * shape[-1]) + 0.2 * np.eye(shape[-1])

    def skeletons(self, drawn):
        if drawn.over == "trees(outdegree = 2)":
            term = "f(f(f(a, a), f(a, a)), f(f(a, a), f(a, a)))"
            return recnet.Structures.from_terms([term] * (self.count // 15))
        length = 1 if drawn.over == "nodes" else int(self.random.choice([60, self.count]))
        return recnet.Structures.from_arrays(np.arange(0, self.count + 1, length), nodes=drawn.inputs)


def family(function):
    FAMILIES[function.__name__] = function
    return function


def chain(count):
    return f"state X : categorical({count}); param move : simplex[X?, X]; X ~ Categorical(move[q^-1 X]); "


@family
def line(d):
    (x, s, m), (t, c) = d.column(), d.unit()
    b = d.normal() * t / s
    lines = (
        "input x : real; output y : real; param a, b : real; param sd : positive; y ~ Normal(a + b * x, sd)"
    )
    return Drawn(lines, {"a": c - b * m, "b": b, "sd": t * 10 ** d.between(-4, 0)}, {"x": x})


@family
def plane(d):
    (x, s, m), (t, c) = d.column(5), d.unit()
    w = d.normal(5) * t / s
    lines = """input x : real[5]; output y : real; param w : real[5]; param a : real; param v : positive;
        y ~ Normal(w @ x + a, sqrt(v))"""
    return Drawn(lines, {"a": c - w @ m, "w": w, "v": t**2}, {"x": x})


@family
def parabola(d):
    (x, s, m), (t, c) = d.column(digits=3), d.unit()
    k = d.normal() * t / s**2
    lines = """input x : real; output y : real; param a, b, c : real; param sd : positive;
        y ~ Normal(a + b * x + c * x ** 2, sd)"""
    return Drawn(lines, {"a": c + k * m**2, "b": -2 * k * m, "c": k, "sd": t}, {"x": x})


@family
def groups(d):
    (x, s, m), (t, c) = d.column(), d.unit()
    b = d.normal(4) * t / s
    lines = """input x : real; input g : categorical(4); output y : real; param a, b : real[g];
        param sd : positive[g]; y ~ Normal(a[g] + b[g] * x, sd[g])"""
    truth = {"a": c + t * d.normal(4) - b * m, "b": b, "sd": t * d.between(0.2, 2, 4)}
    return Drawn(lines, truth, {"x": x, "g": d.random.integers(4, size=d.count)})


@family
def two_responses(d):
    (x, s, m), (t, c) = d.column(3), d.unit(2)
    w = d.normal(2, 3) * t[:, None] / s
    lines = """input x : real[3]; output y : real[2]; param W : real[2, 3]; param a : real[2];
        param S : covariance[2, 2]; y ~ MultivariateNormal(W @ x + a, S)"""
    return Drawn(lines, {"W": w, "a": c - w @ m, "S": d.covariances(2) * np.outer(t, t)}, {"x": x})


@family
def growing_spread(d):
    (x, s, m), (t, c) = d.column(), d.unit()
    b, k = d.normal() * t / s, 0.5 / s
    lines = "input x : real; output y : real; param a, b, c, k : real; y ~ Normal(a + b * x, exp(c + k * x))"
    return Drawn(lines, {"a": c - b * m, "b": b, "c": np.log(t) - k * m, "k": k}, {"x": x})


@family
def classes(d):
    x, s, m = d.column(2)
    w = d.normal(3, 2) / s
    lines = "input x : real[2]; output y : categorical(3); edge x -> y"
    return Drawn(lines, {"y_w1": w, "y_bias": -w @ m}, {"x": x})


@family
def counts_with_exposure(d):
    (x, s, m), time = d.column(), d.scale()
    b, level = 0.5 * d.normal() / s, d.between(0, 12)
    lines = """input x, time : real; output y : count; param a, b : real;
        y ~ Poisson(time * exp(a + b * x))"""
    inputs = {"x": x, "time": time * d.between(0.5, 2, d.count)}
    return Drawn(lines, {"a": level - np.log(time) - b * m, "b": b}, inputs)


@family
def waiting_times(d):
    x, s, m = d.column()
    b = 0.7 * d.normal() / s
    lines = "input x : real; output y : real; param a, b : real; y ~ Exponential(exp(a + b * x))"
    return Drawn(lines, {"a": -np.log(d.scale()) - b * m, "b": b}, {"x": x})


@family
def decay(d):
    s, (t, c) = d.scale(), d.unit()
    lines = """input x : real; output y : real; param a, c : real; param k, sd : positive;
        y ~ Normal(c + a * exp(-k * x), sd)"""
    truth = {"a": t * d.random.choice([-5, 5]), "c": c, "k": d.between(0.5, 4) / s, "sd": 0.3 * t}
    return Drawn(lines, truth, {"x": s * d.between(0, 3, d.count)})


@family
def saturation(d):
    s, t = d.scale(2)
    lines = """input x : real; output y : real; param top, half, sd : positive;
        y ~ Normal(top * x / (half + x), sd)"""
    truth = {"top": 10 * t, "half": s * d.between(0.2, 3), "sd": 0.5 * t}
    return Drawn(lines, truth, {"x": s * d.between(0, 8, d.count)})


@family
def growth(d):
    (x, s, m), t = d.column(), d.scale()
    lines = """input x : real; output y : real; param top, middle : real; param width, sd : positive;
        y ~ Normal(top / (1 + exp(-(x - middle) / width)), sd)"""
    truth = {"top": 10 * t, "middle": m + s * d.between(-1, 1), "width": s * d.between(0.2, 1), "sd": t}
    return Drawn(lines, truth, {"x": x})


@family
def autoregression(d):
    t, c = d.unit(digits=4)
    lines = """input past : real from y; output y : real; param mu, p, r : real; param sd : positive;
        state one, two : real; one = q^-1 past; two = q^-2 past;
        y ~ if height < 2 then Normal(mu, sd) else Normal(mu + p * (one - mu) + r * (two - mu), sd)"""
    return Drawn(lines, {"mu": c, "p": d.between(0, 1.1), "r": -0.3, "sd": t}, over="sequences")


@family
def volatility(d):
    t, c = d.unit(digits=4)
    lines = """input past : real from y; state v : real; output y : real; param mu : real;
        param w, a, b : positive; v = if leaf then w else w + a * (q^-1 past - mu) ** 2 + b * q^-1 v;
        y ~ Normal(mu, sqrt(v))"""
    return Drawn(lines, {"mu": c, "w": t**2, "a": 0.25, "b": 0.6}, over="sequences")


@family
def mixture(d):
    count, (t, c) = d.states(), d.unit()
    lines = f"""state X : categorical({count}); output y : real; param w : simplex[X]; param mu : real[X];
        param sd : positive[X]; X ~ Categorical(w); y ~ Normal(mu[X], sd[X])"""
    return Drawn(
        lines, {"w": d.rows(count), "mu": c + t * d.apart(count, 4), "sd": t * d.between(0.5, 1.3, count)}
    )


@family
def mixture_of_lines(d):
    (x, s, m), (t, c) = d.column(), d.unit()
    b = (d.apart(2, 3) - 5) * t / s
    lines = """input x : real; state X : categorical(2); output y : real; param w : simplex[X];
        param a, b : real[X]; param sd : positive; X ~ Categorical(w); y ~ Normal(a[X] + b[X] * x, sd)"""
    return Drawn(lines, {"w": d.rows(2), "a": c + t * d.normal(2) - b * m, "b": b, "sd": t}, {"x": x})


@family
def gaussian_chain(d):
    count, (t, c) = d.states(), d.unit()
    lines = "output y : real; param mu : real[X]; param sd : positive[X]; y ~ Normal(mu[X], sd[X])"
    truth = {"move": d.moves(count), "mu": c + t * d.apart(count, 2), "sd": t * d.between(0.5, 1.5, count)}
    return Drawn(chain(count) + lines, truth, over="sequences")


@family
def calm_and_wild(d):
    count, (t, c) = d.states(3), d.unit()
    lines = "output y : real; param mu : real; param s : real[X]; y ~ Normal(mu, exp(s[X]))"
    truth = {"move": d.moves(count, 0.9), "mu": c, "s": np.log(t) + d.apart(count, 1)}
    return Drawn(chain(count) + lines, truth, over="sequences")


@family
def vector_chain(d):
    count, (t, c) = d.states(3), d.unit(3)
    lines = """output y : real[3]; param mu : real[X, 3]; param S : covariance[X, 3, 3];
        y ~ MultivariateNormal(mu[X], S[X])"""
    truth = {"mu": c + 2 * t * d.normal(count, 3), "S": d.covariances(count, 3) * np.outer(t, t)}
    return Drawn(chain(count) + lines, truth | {"move": d.moves(count)}, over="sequences")


@family
def counts_and_times(d):
    count = d.states(3)
    lines = """output n : count; output t : real; param r, k : positive[X];
        n ~ Poisson(r[X]); t ~ Exponential(k[X])"""
    root = 10 ** d.between(0, 3) + d.apart(count, 1)
    truth = {"move": d.moves(count), "r": root**2, "k": d.scale() * np.exp(d.normal(count))}
    return Drawn(chain(count) + lines, truth, over="sequences")


@family
def symbols(d):
    count = d.states()
    lines = "output y : categorical(8); param emit : simplex[X, y]; y ~ Categorical(emit[X])"
    emit = 0.4 * d.rows(count, 8, concentration=0.5) + 0.6 * np.eye(8)[:count]
    return Drawn(chain(count) + lines, {"move": d.moves(count), "emit": emit}, over="sequences")


@family
def switching_regression(d):
    count, (x, s, m), (t, c) = d.states(3), d.column(), d.unit()
    b = (3 * d.normal() + d.apart(count, 1)) * t / s
    lines = """input x : real; output y : real; param a, b : real[X]; param sd : positive[X];
        y ~ Normal(a[X] + b[X] * x, sd[X])"""
    truth = {"a": c + t * d.normal(count) - b * m, "b": b, "sd": t * d.between(0.4, 1, count)}
    return Drawn(chain(count) + lines, truth | {"move": d.moves(count, 0.85)}, {"x": x}, "sequences")


@family
def default_equations(d):
    (x, s, m), (t, c) = d.column(), d.unit()
    b = (10 * d.normal() + d.normal(2)) * t / s
    lines = "input x : real; output y : real; edge X -> y; edge x -> y"
    truth = {"y_bias": c + t * d.apart(2) - b * m, "y_w2": b, "y_sd": t * d.between(0.5, 1, 2)}
    return Drawn(chain(2) + lines, truth | {"move": d.moves(2)}, {"x": x}, "sequences")


@family
def switching_autoregression(d):
    (t, c), p = d.unit(digits=4), np.array([0.9, d.between(-0.5, 0.3)])
    lines = """input past : real from y; output y : real; param first : real; param a, p : real[X];
        param sd : positive; state last : real; last = q^-1 past;
        y ~ if leaf then Normal(first, sd) else Normal(a[X] + p[X] * last, sd)"""
    truth = {"move": d.moves(2, 0.9), "first": c, "a": c * (1 - p) + t * d.normal(2), "p": p, "sd": t}
    return Drawn(chain(2) + lines, truth, over="sequences")


@family
def driven_chain(d):
    (x, s, m), (t, c) = d.column(), d.unit()
    b = d.normal(3, 2) * 0.7 / s
    lines = """input x : real; state X : categorical(2); output y : real; param a, b : real[X?, X];
        param mu : real[X]; param sd : positive[X];
        X ~ Categorical(logits = a[q^-1 X] + b[q^-1 X] * x); y ~ Normal(mu[X], sd[X])"""
    truth = {
        "a": np.log(d.moves(2)) - b * m,
        "b": b,
        "mu": c + t * d.apart(2),
        "sd": t * d.between(0.5, 1, 2),
    }
    return Drawn(lines, truth, {"x": x}, "sequences")


@family
def two_chains(d):
    t, c = d.unit()
    lines = """state Z : categorical(2); param turn : simplex[Z?, Z]; Z ~ Categorical(turn[q^-1 Z]);
        output y : real; param a : real[X]; param b : real[Z]; param sd : positive;
        y ~ Normal(a[X] + b[Z], sd)"""
    truth = {"move": d.moves(2), "turn": d.moves(2), "a": c + t * d.apart(2, 8), "b": t * d.apart(2), "sd": t}
    return Drawn(chain(2) + lines, truth, over="sequences")


@family
def left_to_right(d):
    t, c = d.unit()
    lines = """state X : categorical(3); output y : real; param mu : real[X]; param sd : positive[X];
        param move : simplex[X?, X] = [[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1], [1, 0, 0]];
        X ~ Categorical(move[q^-1 X]); y ~ Normal(mu[X], sd[X])"""
    move = [[0.96, 0.04, 0], [0, 0.96, 0.04], [0, 0, 1], [1, 0, 0]]
    return Drawn(
        lines, {"move": move, "mu": c + t * d.apart(3), "sd": t * d.between(0.5, 1, 3)}, over="sequences"
    )


@family
def hidden_tree(d):
    count, (t, c) = d.states(3), d.unit()
    lines = f"""state X : categorical({count}); output y : real; param move : simplex[X?, X];
        param mu : real[X]; param sd : positive; X ~ Categorical(move[q X]); y ~ Normal(mu[X], sd)"""
    truth = {"move": d.moves(count), "mu": c + t * d.apart(count, 2), "sd": t}
    return Drawn(lines, truth, over="trees(outdegree = 2)")
