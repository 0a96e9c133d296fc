"""What each error and warning means. The tables of docs/language.md are made from the summaries here."""

import textwrap
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Rule:
    """The explanation of one code.

    Its `example` holds two models: a line that opens with `- ` is only in the wrong one, and a line that
    opens with `+ ` only in the right one.
    """

    summary: str
    reason: str
    example: str

    @property
    def wrong(self) -> str:
        return self._without("+")

    @property
    def right(self) -> str:
        return self._without("-")

    def _without(self, sign: str) -> str:
        lines = textwrap.dedent(self.example).strip("\n").splitlines()
        return "".join(f"{line[2:]}\n" for line in lines if not line.startswith(sign))


RULES = {
    "RN001": Rule(
        "bad syntax",
        "A model opens with its header. A statement ends with its line, unless a bracket is open or the "
        "next line is indented. Products need their operator: `*` entry by entry, `@` for a matrix.",
        """
          model M over sequences
          input  u : real[3]
          state  h : real[3]
          output y : categorical(2)
        - h = tanh(2 u + q^-1 h)
        + h = tanh(2 * u + q^-1 h)
          edge h -> y
        """,
    ),
    "RN002": Rule(
        "an unknown name or label",
        "Every name must be declared somewhere in the file, or be built in. Upper and lower case differ. A "
        "label must be one that its categorical lists.",
        """
          model M over sequences
          input  u : real[3]
          state  h : real[3]
          output y : categorical(2)
        + param b : real[3]
          h = tanh(u + q^-1 h + b)
          edge h -> y
        """,
    ),
    "RN003": Rule(
        "a name or an edge declared twice, or something defined twice",
        "A name has one meaning, and a variable one equation. Order does not matter, so a later statement "
        "cannot replace an earlier one. Name the steps of a computation with `let`.",
        """
          model M over sequences
          input  u : real[3]
          state  h : real[3]
          output y : categorical(2)
        - h = u + q^-1 h
        - h = tanh(h)
        + let total = u + q^-1 h
        + h = tanh(total)
          edge h -> y
        """,
    ),
    "RN004": Rule(
        "shapes, types or constants that do not fit; rules that miss a case; nil where it has no place",
        "Shapes are matched as in NumPy, from the last axis: two sizes must be equal, or one of them 1. "
        "`A @ x` needs the last axis of `A` to be as long as `x`, and `A @ B` needs as many rows in `B`. "
        "A distribution must suit the type of its variable. A `match` must cover every case. A categorical "
        "state is nil where a shift finds no node, so it needs a `?` axis or a frontier.",
        """
          model M over sequences
          input  u : real[3]
          state  h : real[3]
          output y : categorical(2)
        - param A : real[3, 4]
        + param A : real[3, 3]
          h = tanh(u + A @ q^-1 h)
          edge h -> y
        """,
    ),
    "RN005": Rule(
        "a state or an output that nothing defines",
        "Only inputs come from the data alone. Every state and output needs an equation, or edges, from "
        "which it gets a default local function.",
        """
          model M over sequences
          input  u : real[3]
          state  h : real[3]
          output y : categorical(2)
          h = tanh(u + q^-1 h)
        + edge h -> y
        """,
    ),
    "RN101": Rule(
        "an edge into an input",
        "An input is given by the data, so nothing in the model can decide it. It may have a distribution, "
        "but one without parents. To predict a value, declare it as an output.",
        """
          model M over sequences
          input  u : real[3]
          state  h : real[3]
          output y : categorical(2)
          h = tanh(u + q^-1 h)
        - edge h -> u : q^-1
          edge h -> y
        """,
    ),
    "RN102": Rule(
        "an edge out of an output; a history through which an output could read its own value",
        "Outputs are the ends of the network: all that a node passes on goes through its states. To read an "
        "output's earlier values, declare an input `from` its attribute, and shift that. No route of shifts "
        "may bring such a history back to its own node, as `q` after `q^-1` does. On `graphs` no value "
        "is earlier than another, so there is no history.",
        """
          model M over sequences
          input  u : real[3]
          state  h : real[3]
          output y : categorical(2)
        + input  before : categorical(2) from y
          edge u -> h
        - edge y -> h : q^-1
        + edge before -> h : q^-1
          edge h -> y
        """,
    ),
    "RN103": Rule(
        "a shifted edge into an output",
        "An output is a function of its own node's states and inputs. What it needs from another node must "
        "first be brought here by a state.",
        """
          model M over sequences
          input  u : real[3]
          state  h : real[3]
          output y : categorical(2)
          h = tanh(u + q^-1 h)
        - edge h -> y : q^-1
        + state  earlier : real[3]
        + earlier = q^-1 h
        + edge earlier -> y
        """,
    ),
    "RN104": Rule(
        "a cycle whose edges are all neutral, with no rounds; a `const`, `let`, `fn` or `distribution` "
        "defined in terms of itself",
        "Along neutral edges a variable would need its own value at the same node, so the encoding network "
        "would have a cycle and no order of computation. A shift on one edge of the cycle makes it a "
        "recursion over the structure, and a state with rounds makes it an iteration.",
        """
          model M over sequences
          input  u : real[3]
          state  h : real[3]
          output y : categorical(2)
        - h = tanh(u + h)
        + h = tanh(u + q^-1 h)
          edge h -> y
        """,
    ),
    "RN105": Rule(
        "a shift that the class does not have",
        "The header says which links a node can have. `q3^-1` needs room for a third child, `q^-1` an "
        "outdegree of 1, and `q` a single parent, which a node of a DAG need not have. A reduction over "
        "`children`, `parents` or `neighbors` takes any number of links. The other end of a link of "
        "`neighbors` is `q[k]`, whichever way the link points.",
        """
          model M over trees
          input  u : real[3]
          state  h : real[3]
          output y : categorical(2)
        - h = tanh(u + q^-1 h)
        + h = tanh(u + sum(k in children: q[k]^-1 h))
          edge h -> y
        """,
    ),
    "RN106": Rule(
        "edges that disagree with the variable's equation",
        "Where a variable has both edges and an equation, the edges are a promise of what the equation "
        "reads: the same variables, through the same shifts. Correct one of them, or leave the edges out.",
        """
          model M over sequences
          input  u : real[3]
          state  h : real[3]
          output y : categorical(2)
          edge u -> h
        + edge h -> h : q^-1
          h = tanh(u + q^-1 h)
          edge h -> y
        """,
    ),
    "RN107": Rule(
        "both child and parent shifts among the edges of one strongly connected component",
        "If states that depend on each other read both children and parents, a node waits for its child "
        "while the child waits for it. Use two states: one goes up, and the other comes down and reads the "
        "first.",
        """
          model M over sequences
          input  u : real[3]
          state  h : real[3]
          output y : categorical(2)
        - h = tanh(u + q^-1 h + q h)
        + state  up : real[3]
        + up = tanh(u + q^-1 up)
        + h = tanh(up + q h)
          edge h -> y
        """,
    ),
    "RN108": Rule(
        "a hidden variable that is neither categorical nor a Gaussian state, or is read through `nodes`, "
        "`neighbors` or a shift on `graphs`; a computed number that depends on a hidden variable",
        "Hidden variables are summed out exactly. So they are categorical, or are real states at nodes with "
        "a normal distribution. They reach the rest of the model only through distributions and other "
        "hidden states, along links. A real state may feed a categorical one, but cannot read what is drawn "
        "from it, unless that is drawn once per structure. A `penalty` and an output with `=` cannot depend "
        "on anything hidden. A declared `distribution` need not sum to 1, so it serves only outputs and "
        "priors. A state with rounds, or per link, is always computed.",
        """
          model M over sequences
          input  u : real[3]
          state  h : real[3]
          output y : categorical(2)
          state  X : categorical(4)
          edge X -> X : q^-1
        - edge u, X -> h
        + edge u -> h
          edge h, X -> y
        """,
    ),
    "RN109": Rule(
        "a Gaussian state that is read anywhere but in an affine mean of a normal distribution",
        "Kalman's filter is exact because all the Gaussian states and the outputs that read them are jointly "
        "normal. That holds if each mean is a sum of terms, each with at most one such state as a factor. "
        "The other factors, the deviations and the conditions may use inputs, parameters and computed states "
        "in any way, but no Gaussian state. To model growth, take the logarithm of the data instead.",
        """
          model M over sequences
          state  level : real
        - output size  : real
        + output log_size : real
          param drift, noise : positive
          level ~ Normal(q^-1 level, drift)
        - size ~ Normal(exp(level), noise)
        + log_size ~ Normal(level, noise)
        """,
    ),
    "RN110": Rule(
        "Gaussian states together with hidden categorical variables at nodes",
        "If a regime can change at each node, the posterior of a Gaussian state is a mixture with one "
        "component for each path of regimes, and no exact method keeps up with that. A class that is drawn "
        "once for the whole structure is allowed, and so is a regime that the data gives as an input.",
        """
          model M over sequences
        - state  regime : categorical(2)
        + state  regime : categorical(2) per structure
          state  level  : real
          output y      : real
          param drift : positive[regime]
          regime ~ Categorical([0.5, 0.5])
          level ~ Normal(q^-1 level, drift[regime])
          y ~ Normal(level, 1)
        """,
    ),
    "RN111": Rule(
        "a variable per structure that is shifted, or reads a node without naming it; `[v]` after something "
        "that only its own node can compute",
        "A variable per structure belongs to no node. It reads other such variables by name, and a node's "
        "variable as `h[v]`, in a reduction over `nodes`. A shift, a structural fact, a reduction over links "
        "and a parameter per node all start from a node. Compute them in a state, and read that state.",
        """
          model M over trees
          input  u : real[3]
          state  h : real[3]
          output y : real per structure
          param w : real[3]
          h = tanh(u + sum(k in children: q[k]^-1 h))
        - y ~ Normal(w @ h, 1)
        + y ~ Normal(w @ mean(v in nodes: h[v]), 1)
        """,
    ),
    "RN112": Rule(
        "a state that depends on itself through `nodes`, with no rounds",
        "A reduction over `nodes` needs its terms at every node first, this node included. So those terms "
        "cannot depend on its result, with a shift or without. Give each layer a state of its own, or give "
        "a state of the cycle rounds.",
        """
          model M over trees
          input  u : real[3]
          state  h : real[3]
          output y : categorical(2)
        - h = tanh(u - mean(v in nodes: h[v]))
        + state  first : real[3]
        + first = tanh(u)
        + h = tanh(u - mean(v in nodes: first[v]))
          edge h -> y
        """,
    ),
    "RN113": Rule(
        "a cycle through `neighbors`, a state per link or a shift on `graphs`, with no rounds",
        "A node would wait for its neighbor while the neighbor waits for it, so neither could be computed "
        "first. On `graphs`, child links alone can lead back to where they began. Declare a state of the "
        "cycle `for R rounds` or `until stable`. The cycle then reads it as it was in the round before.",
        """
          model M over graphs
          input  u : real[3]
        - state  h : real[3]
        + state  h : real[3] for 2 rounds
          output y : categorical(2)
          h = tanh(u + sum(k in neighbors: q[k] h))
          edge h -> y
        """,
    ),
    "RN114": Rule(
        "unlike rounds in one cycle; `round` where no rounds are counted",
        "The states of a cycle advance together, so those with rounds must all have the same. A state of the "
        "cycle that has none is computed afresh in each round. `round` counts from 0 in the equations of a "
        "cycle `for R rounds`. It has no value in a start, after the cycle, or under `until stable`, where "
        "every round must be the same.",
        """
          model M over graphs
          input  u : real[3]
          state  h : real[3] for 2 rounds
        - state  g : real[3] for 3 rounds
        + state  g : real[3]
          output y : categorical(2)
          g = sum(k in neighbors: q[k] h)
          h = tanh(u + g)
          edge h -> y
        """,
    ),
    "RN115": Rule(
        "a `start` for something without rounds, or one that reads its own cycle",
        "A start is the value of a state before its first round. So only a state with rounds has one, and it "
        "cannot read anything that depends on that state. The value where a shift finds no node is another "
        "thing: the `frontier`.",
        """
          model M over graphs
          input  u : real[3]
          state  h : real[3] for 2 rounds
          state  g : real[3]
          output y : categorical(2)
        - start h = g
        + start h = u
          g = sum(k in neighbors: q[k] h)
          h = tanh(u + g)
          edge h -> y
        """,
    ),
    "RN116": Rule(
        "in a generator, a read of what is not yet generated",
        "A generator makes each node after its parent and after its elder siblings with all that is below "
        "them, and it draws the outputs of a node one after another. A term can read only what has been made "
        "by then. Otherwise the model would see the answer in training, and have nothing to read later.",
        """
          model M generates trees(outdegree = 2)
          state  h      : real[3]
          output symbol : categorical(4)
          param E : real[symbol, 3]
        - h = tanh(q h + E[symbol])
        + h = tanh(q h + E[q symbol])
          edge h -> symbol
          edge symbol -> outdegree
        """,
    ),
    "RN117": Rule(
        "in a generator, a variable on the wrong side, or a shape that is not drawn once",
        "A generator has two structures. Inputs, states per structure and states `in source` belong to the "
        "source, and the target reads them in a reduction over `source`. All else belongs to the target, "
        "whose shape is drawn too: by `outdegree`, or by `leaf` and `last`.",
        """
          model M over sequences generates trees(outdegree = 2)
          input  u      : real[3]
          state  h      : real[3]
          output symbol : categorical(4)
        - h = tanh(q h + u)
        + h = tanh(q h + attend(v in source: q h @ u[v], u[v]))
          edge h -> symbol
          edge symbol -> outdegree
        """,
    ),
    "RN201": Rule(
        "an unused name",
        "A name that nothing reads is often a term that was left out of an equation. Use it, or remove it.",
        """
          model M over sequences
          input  u : real[3]
          state  h : real[3]
          output y : categorical(2)
          param b : real[3]
        - h = tanh(u + q^-1 h)
        + h = tanh(u + q^-1 h + b)
          edge h -> y
        """,
    ),
    "RN202": Rule(
        "a rule that can never fire",
        "The first rule of a `match` that fits wins, so a rule never fires if those above it cover all its "
        "cases. Put the special rules before the general ones.",
        """
          model M over nodes
          input  colour : categorical{red, green}
          output go : categorical(2)
          go = match colour {
        +     red -> 0
              _ -> 1
        -     red -> 0
          }
        """,
    ),
    "RN203": Rule(
        "a simplex of a million entries, or another parameter of a hundred million",
        "A table has an entry for each joint value of its axes, so it grows exponentially with the "
        "variables that index it. One so large is slow, and few data sets can fill it. Use fewer values, "
        "fewer sources, or a `Switch`, which needs one small table per link.",
        """
          model M over trees(outdegree = 3)
        - state  X : categorical(40)
        + state  X : categorical(8)
          output y : categorical(2)
          edge X -> X : q1^-1, q2^-1, q3^-1
          edge X -> y
        """,
    ),
    "RN204": Rule(
        "a `frontier`, a `from` or rounds with no effect",
        "A frontier is the value where a shift finds no node, so it does nothing for a variable that no "
        "shift reads past the edge of the structure. A `from` on a state does nothing unless the state is "
        "hidden, and rounds do nothing unless it depends on itself.",
        """
          model M over sequences
          input  u : real[3]
          state  h : real[3]
          output y : categorical(2)
          frontier h = learned
        - h = tanh(u)
        + h = tanh(u + q^-1 h)
          edge h -> y
        """,
    ),
}
