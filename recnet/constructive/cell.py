"""The `.rn` text that cascades, their candidates and the tests of a neural tree have in common.

It holds no value from the data but sizes, so that like tasks find their code in the cache.
"""

import json
import math
import re
import textwrap
from collections.abc import Iterable
from typing import Any

from recnet.constructive.task import Attribute, Task
from recnet.model import Model
from recnet.model.compiling import compile_source
from recnet.structures import Structures
from recnet_dsl.parsing.layout import RESERVED_WORDS

POSITIONS = 4
"""The number of leading child positions that have weights of their own."""
WIDE = 8
"""Past this outdegree a sum alone would hide the single child that matters."""
MOST_GATES = 128
"""An alphabet up to this size chooses the weight of each unit on itself at the children."""
_TAKEN = (*RESERVED_WORDS, "_", "tanh", "concat", "Categorical", "Normal")
_SHIFT = re.compile(r"q(_?([0-9]+|L|R))?")

Word = str | tuple[str, str]
"""A generated name, or a pattern and the input that fills it.

The two never clash, even if they read alike.
"""


class Cell:
    """A model being written, around a state `h` of `n` units. `cell["h"]` is the name that `h` has in it.

    The data's attributes keep their names where the language allows, and generated names give way.
    """

    def __init__(self, task: Task) -> None:
        self.task = task
        self.unit_axes: dict[Word, int] = {}
        """For each parameter that `drive` declares, the axis that runs over the units."""
        self._names: dict[object, str] = {}
        self._params: list[tuple[str, str]] = []
        self._lets: list[str] = []
        self._given: dict[str, Any] = {}
        self.output = self._name((task.output.name,), task.output.name)
        self.inputs = {self._name((one.name,), one.name): one for one in task.inputs}
        self.views = self._views()
        """The ways to read a variable at the children, with `{}` for its name."""

    def __getitem__(self, word: Word) -> str:
        return self._name(word, word if isinstance(word, str) else word[0].format(word[1]))

    def param(self, word: Word, *axes: object, start: str = "", kind: str = "real") -> str:
        """Declare a parameter, and give its name."""
        shape = f"[{', '.join(map(str, axes))}]" if axes else ""
        self._params.append((self[word], kind + shape + (f" = {start}" if start else "")))
        return self[word]

    def let(self, word: Word, terms: Iterable[str]) -> str:
        """Name a sum, and give that name."""
        self._lets.append(f"let {self[word]} = {added(terms)}")
        return self[word]

    def drive(self, own: float) -> list[str]:
        """The terms by which each unit reads the inputs, and itself at the children.

        `own` is the deviation that the latter weights start with.
        """
        n, h, k = self["n"], self["h"], self["k"]
        terms, gates = [self._per_unit("bias", 0, n, start="normal(0, 0.1)")], []
        for name, one in self.inputs.items():
            read = f"{name}[{k}]" if one.per_link else name
            if one.values is None:
                start = f"normal(0, {0.5 / math.sqrt(one.size):.2g})"
                weight = self._per_unit(("{}_weight", name), 0, n, one.size, start=start)
                term = f"{weight} @ {self._scaled(name)}"
            else:
                start = "normal(0, 0.5)" if one.size <= MOST_GATES else "normal(0, 0.05)"
                term = f"{self._per_unit(('{}_weight', name), 1, name, n, start=start)}[{read}]"
            if one.values is not None and one.size <= MOST_GATES:
                if one.per_link:
                    gate = self._per_unit(("own_by_{}", name), 1, name, n, start=f"normal(0, {own})")
                    term += f" + {gate}[{read}] * q[{k}]^-1 {h}"
                else:
                    gates.append(name)
            terms.append(self._summed(term) if one.per_link else term)
        for view in self.views:
            weights = [self._per_unit(f"own_{view}", 0, n, start=f"normal(0, {own})")]
            for name in gates:
                gate = self._per_unit((f"own_{view}_by_{{}}", name), 1, name, n, start=f"normal(0, {own})")
                weights.append(f"{gate}[{name}]")
            weight = f"({' + '.join(weights)})" if gates else weights[0]
            terms.append(f"{weight} * {self.below(view)}")
        return terms

    def below(self, view: str) -> str:
        """The expression that reads `h` at the children through `view`."""
        read = self.views[view].format(self["h"])
        if "children" not in read:
            return read
        if (line := f"let {self[f'h_{view}']} = {read}") not in self._lets:
            self._lets.append(line)
        return self[f"h_{view}"]

    def scaled(self, name: str) -> str:
        """A real input of the nodes, as `drive` has scaled it."""
        return self["{}_scaled", name]

    def declare_output(self) -> str:
        one = self.task.output
        scalar = one.values is None and not one.shape
        return self._declare("output", self.output, one, "real" if scalar else None)

    def text(
        self, title: str, comment: str, units: int, declarations: list[str], equations: list[str]
    ) -> str:
        """The text of the whole model."""
        width = max(len(name) for name, _ in self._params)
        sections = [
            [*(f"# {line}" for line in textwrap.wrap(comment, 100)), f"model {title} over dags"],
            [f"const {self['n']} = {units}"],
            [
                *(self._declare("input", name, one) for name, one in self.inputs.items()),
                f"state  {self['h']} : real[{self['n']}]",
                *declarations,
            ],
            [f"param {name:<{width}} : {rest}" for name, rest in self._params],
            self._lets,
            equations,
        ]
        return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"

    def build(self, text: str, data: Structures, **options: Any) -> Model:
        """A model of `text`, with the task's alphabets and scales."""
        model = compile_source(text, **options)
        named = self.inputs | {self.output: self.task.output}
        declared = [variable.name for variable in model._state.engine.signature.variables]
        alphabets = {name: one.values for name, one in named.items() if one.values and name in declared}
        model.prepare(data, alphabets=alphabets)
        model.params.update(self._given)
        return model

    def _name(self, key: object, wish: str) -> str:
        if key not in self._names:
            name = wish if wish.isidentifier() else re.sub(r"[^A-Za-z0-9]+", "_", wish).strip("_")
            name = name if name.isidentifier() else f"x{name}"
            while name in _TAKEN or _SHIFT.fullmatch(name) or name in self._names.values():
                name += "_"
            self._names[key] = name
        return self._names[key]

    def _views(self) -> dict[str, str]:
        # No outdegree is declared: every child counts in the sum, so wider data can come later.
        width, child = self.task.outdegree, f"q[{self['k']}]^-1 {{}}"
        views = {"sum": self._summed(child)}
        if width > WIDE:
            views |= {how: f"{how}({self['k']} in children: {child})" for how in ("mean", "max")}
        if width > 1:
            views |= {f"child{at}": f"q{at}^-1 {{}}" for at in range(1, min(width, POSITIONS) + 1)}
        return views

    def _summed(self, term: str) -> str:
        divisor = 2 ** round(math.log2(self.task.fan)) // 2
        return f"sum({self['k']} in children: {term})" + (f" / {divisor}" if divisor > 1 else "")

    def _per_unit(self, word: Word, axis: int, *axes: object, start: str) -> str:
        self.unit_axes[word] = axis
        return self.param(word, *axes, start=start)

    def _scaled(self, name: str) -> str:
        one = self.inputs[name]
        assert one.mean is not None and one.spread is not None
        mean = self.param(("{}_mean", name), one.size, start="0 fixed")
        spread = self.param(("{}_spread", name), one.size, start="1 fixed")
        self._given |= {mean: one.mean.reshape(-1), spread: one.spread.reshape(-1)}
        read = f"{name}[{self['k']}]" if one.per_link else name
        scaled = f"({read} - {mean}) / {spread}"
        if one.optional:
            # An absent value reads as zeros, which would be far from the others once scaled.
            scaled = f"if {read} == nil then {read} else {scaled}"
        return f"({scaled})" if one.per_link else self.let(("{}_scaled", name), [scaled])

    def _declare(self, role: str, name: str, one: Attribute, type: str | None = None) -> str:
        words = [f"{role:<6} {name} :", type or ("categorical(*)" if one.values else f"real[{one.size}]")]
        words += [f"from {quoted(one.name)}"] * (name != one.name) + ["optional"] * one.optional
        return " ".join(words + ["per link"] * one.per_link + ["at supersource"] * one.per_structure)


def added(terms: Iterable[str]) -> str:
    """A sum with a term on each line."""
    return "\n    + ".join(terms)


def quoted(attribute: str) -> str:
    return json.dumps(attribute, ensure_ascii=False)
