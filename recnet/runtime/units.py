"""The units into which a model's generated code is split. Each is built when a call first needs it.

A unit holds the stages whose needs it serves, so every unit repeats the stages that compute the states. It
also pays the fixed cost of a Cython module. So the cheap queries go with the objective.
"""

from collections.abc import Set
from dataclasses import dataclass

from recnet.runtime.manifest import Hidden

_SCORES = frozenset({"LIKELIHOOD", "CLASSES", "PENALTY", "GRADIENT"})
_BY_MESSAGES = _SCORES | {"PRIOR", "MESSAGES"}
_BY_FACTORS = _SCORES | {"ARGUMENTS", "FACTORS"}
_MARGINALS = frozenset({"OUTPUTS", "MARGINAL_OUTPUTS"})


@dataclass(frozen=True, slots=True)
class Unit:
    """A part of a model's code that is generated, built and cached alone."""

    name: str
    flags: frozenset[str]
    """What a task may want of it, by the names in abi.h."""
    weighted: bool = False
    """Whether its scores are multiplied by the weights of structures and of classes."""
    steps: bool = False
    """Whether it holds the optimisers."""

    def serves(self, hidden: Hidden | None) -> frozenset[str]:
        """Its flags for one model. Where messages do not suit the model, its factors take their place."""
        if "MESSAGES" in self.flags and hidden and not hidden.messages:
            return self.flags | _BY_FACTORS | (_MARGINALS if "OUTPUTS" in self.flags else frozenset())
        return self.flags

    def includes(self, other: "Unit") -> bool:
        """Whether it can stand in for `other`."""
        return other.flags <= self.flags and other.weighted == self.weighted and other.steps <= self.steps


MAIN = Unit("main", _BY_MESSAGES | {"STATES", "OUTPUTS", "POSTERIORS", "FILTER"})
"""The unit that is built when a model is compiled."""
FACTORS = Unit("factors", _BY_FACTORS | _MARGINALS)
SAMPLING = Unit("sampling", frozenset({"SAMPLE"}))
DECODING = Unit("decoding", frozenset({"DECODE", "LIKELIHOOD"}))
CHECKING = Unit("checking", frozenset({"COMPONENTS", "LOG_MESSAGES"}))
WEIGHTED = Unit("weighted", _BY_MESSAGES, weighted=True)
WEIGHTED_FACTORS = Unit("weighted factors", _BY_FACTORS, weighted=True)
OPTIMIZER = Unit("optimizer", frozenset(), steps=True)
"""Its code does not depend on the model, so all models of one precision and vector width share a build."""

_PLAIN = MAIN, FACTORS, SAMPLING, DECODING, CHECKING
WHOLE = Unit("whole", frozenset().union(*(unit.flags for unit in _PLAIN)), steps=True)
"""All units without weights in one module, as a package holds them and as `recnet inspect` shows them."""
PHASE = Unit("phase", MAIN.flags | SAMPLING.flags)
"""All that is asked of a phase of a generator, as a package holds it."""


def unit_for(wanted: Set[str], hidden: Hidden | None, *, weighted: bool = False) -> Unit:
    """The unit that runs a task. On `weighted` data the objective takes the weights, and no query does."""
    units = (WEIGHTED, WEIGHTED_FACTORS, *_PLAIN) if weighted else _PLAIN
    for unit in units:
        if wanted <= unit.serves(hidden):
            return unit
    raise LookupError(f"no unit serves {sorted(wanted)}")
