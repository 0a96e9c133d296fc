"""The models of this folder on their public data, in several spellings, with reference values.

The values were computed with NumPy and SciPy, and agree with those of msm and phytools.
"""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import recnet


def elk(data):
    return recnet.read(data / "elk/elk.csv", by="ID")


def cav(data):
    return recnet.read(data / "cav/cav.csv", by="PTNUM")


def earthquakes(data):
    return recnet.Structures.from_sequences([np.loadtxt(data / "earthquakes/earthquakes.txt", int)], "quakes")


def sunfish(data):
    traits = recnet.read_table(data / "sunfish/traits.csv")
    return recnet.read(data / "sunfish/tree.nwk").with_table(traits, key="species", level="nodes")


@dataclass(frozen=True)
class Job:
    """A model's file with some of its text replaced, and its highest log-likelihood on the data."""

    file: str
    read: object
    maximum: float
    edits: tuple = ()

    @property
    def text(self):
        text = (Path(__file__).parent / self.file).read_text()
        for old, new in self.edits:
            assert old in text, old
            text = text.replace(old, new)
        return text

    def spelled(self, *edits, **changes):
        return replace(self, edits=(*self.edits, *edits), **changes)


def _rates(job, names, matrix):
    """The job with a matrix of `positive` rates in the place of its generator."""
    declaration = next(line for line in job.text.splitlines() if line.startswith("param Q"))
    return job.spelled((declaration, f"param {names} : positive\nlet Q = {matrix}"))


ELK = Job("elk.rn", elk, -1884.746641)
PLAIN_ELK = ELK.spelled(
    ("a, b ", "a "), ("a + b * water)", "a)"), ("input  water", "# "), maximum=-1892.974448
)
CAV = Job("cav.rn", cav, -3968.797881 / 2)
HIDDEN_CAV = Job("cav_hidden.rn", cav, -3933.737901 / 2)
QUAKES = Job("earthquakes.rn", earthquakes, -342.318267)
SUNFISH = Job("sunfish.rn", sunfish, -12.864937)

_TABLE = ("param a ", "param move : simplex[S, S]\n# "), ("let ", "# ")
_DAYS = "(years - q^-1 years)", "(years - q^-1 years) * 365.25"
_ERRORS = "[[1 - e12, e12, 0, 0], [e21, 1 - e21 - e23, e23, 0], [0, e32, 1 - e32, 0], [0, 0, 0, 1]]"
_PROGRESSIVE = "[[-a - b, a, 0, b], [0, -c - d, c, d], [0, 0, -f, f], [0, 0, 0, 0]]"
_REVERSIBLE = "[[0, a, 0, b], [c, 0, d, f], [0, g, 0, h], [0, 0, 0, 0]]"
_ZEROS = "distribution Step(y | p, law) = if y == 0 then log(p) else log1p(-p) + log_density(law, y)"
_SWITCHES = "param move : simplex[S, S]", "param a, b : probability\nlet move = [[1 - a, a], [b, 1 - b]]"

JOBS = {
    "elk": ELK,
    "elk, water in metres": ELK.spelled(("dist_water_std", "dist_water")),
    "elk, no covariate": PLAIN_ELK,
    "elk, simplex": PLAIN_ELK.spelled(*_TABLE),
    "elk, probabilities": PLAIN_ELK.spelled(
        ("param a ", "param leave : probability[S]\n# "), ("let leave", "# ")
    ),
    "elk, ordered means": PLAIN_ELK.spelled(*_TABLE, ("param m, s,", "param m : ordered[S]\nparam s,")),
    "elk, shape and rate": PLAIN_ELK.spelled(("m[S]**2 / s[S]**2, m[S] / s[S]**2", "m[S], s[S]")),
    "elk, logits": ELK.spelled(("probability[S]", "real[S]"), ("(z[S]", "(sigmoid(z[S])")),
    "elk, declared zeros": ELK.spelled(
        ("step  ~ ZeroInflated(z[S], ", f"{_ZEROS}\nstep ~ Step(z[S], "),
    ),
    "elk, logarithms": ELK.spelled(
        ("m, s, kappa : positive[S]", "u, v, w : real[S]\nlet m = exp(u)\nlet s = exp(v)\nlet kappa = exp(w)")
    ),
    "elk, whole vectors": ELK.spelled(
        ("m[S]**2 / s[S]**2, m[S] / s[S]**2", "((m / s)**2)[S], (m / s**2)[S]"),
    ),
    "cav": CAV,
    "cav, logarithms": _rates(CAV, "r", "R - diag(sum(R, axis = 1))").spelled(
        ("r : positive", f"r : real[4, 4]\nlet R = exp(r) * {re.sub('[a-h]', '1', _REVERSIBLE)}")
    ),
    "cav, rates": _rates(CAV, "a, b, c, d, f, g, h", "R - diag(sum(R, axis = 1))").spelled(
        ("let Q", f"let R = {_REVERSIBLE}\nlet Q")
    ),
    "cav, days": CAV.spelled(_DAYS, ("(p @ Q)[3]", "365.25 * (p @ Q)[3]")),
    "hidden cav": HIDDEN_CAV,
    "hidden cav, rates": _rates(HIDDEN_CAV, "a, b, c, d, f", _PROGRESSIVE).spelled(
        ("param E : ", f"param e12, e21, e23, e32 : probability\nlet E = {_ERRORS}\n# ")
    ),
    "hidden cav, patterns of ones": HIDDEN_CAV.spelled(
        *((rate, "1") for rate in ("0.148", "0.0171", "0.202", "0.081", "0.126")),
        (
            "[0.9, 0.1, 0, 0], [0.1, 0.8, 0.1, 0], [0, 0.1, 0.9, 0]",
            "[0.5, 0.5, 0, 0], [0.3, 0.4, 0.3, 0], [0, 0.5, 0.5, 0]",
        ),
    ),
    "earthquakes": QUAKES,
    "earthquakes, probabilities": QUAKES.spelled(_SWITCHES),
    "earthquakes, ordered": QUAKES.spelled(("positive", "ordered")),
    "earthquakes, ordered logarithms": QUAKES.spelled(
        ("positive", "ordered"), ("(rate[S])", "(exp(rate[S]))")
    ),
    "sunfish": SUNFISH,
    "sunfish, rates": _rates(SUNFISH, "a, b", "[[-a, a], [b, -b]]"),
    "sunfish, other unit": SUNFISH.spelled(("Q * length", "Q * length * 1e6")),
    "sunfish, equal rates": replace(_rates(SUNFISH, "a", "a * [[-1, 1], [1, -1]]"), maximum=-13.074530),
}
