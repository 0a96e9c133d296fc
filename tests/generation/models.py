"""Small generators, which between them use each construct."""

GRAMMAR = """
model Grammar generates trees(outdegree = 2)
state  X      : categorical(2)
output symbol : categorical{a, b, f}
param first : simplex[X]
param T     : simplex[X, position, X]
X ~ if supersource then Categorical(first) else Categorical(T[q X, position])
edge X -> symbol
outdegree = match symbol { f -> 2; _ -> 0 }
"""

SIBLINGS = """
model Siblings generates trees
state  h      : real[3]
output symbol : categorical{a, b}
param A, B, C : real[3, 3]
param E, F    : real[symbol, 3]
frontier h = learned
h = tanh(A @ q h + B @ elder h + C @ previous h + E[previous symbol] + F[elder q symbol] + depth / 4)
edge h -> symbol
edge h, symbol -> leaf
edge h, leaf -> last
"""

COUNTED = """
model Counted over sequences generates trees
input  word   : categorical{x, y, z} from symbol
state  read   : real[3] in source
state  whole  : real[3] per structure
state  h      : real[3]
output symbol : categorical{a, b}
param E : real[word, 3]
param A, B, K : real[3, 3]
param w : real[symbol, 3]
read = tanh(E[word] + A @ q^-1 read + leaf)
edge read -> whole
let query = if elder h == nil then q h + whole else elder h
h = tanh(B @ query + attend(v in source: query @ (K @ read[v]), E[word[v]]) + position)
edge h -> symbol
outdegree ~ Poisson(0.6 * sigmoid(w[symbol] @ h))
"""

HIDDEN = """
model Hidden over trees generates trees(outdegree = 2)
input  word   : categorical{x, y, z} from symbol
state  up     : real[2] in source
state  h      : real[2]
state  X      : categorical(2)
output symbol : categorical{a, b}
edge word -> up
edge up -> up : q[k]^-1
edge up -> h
edge symbol -> h : q
edge h -> X
edge X -> X : q, elder
edge X -> symbol
edge X -> leaf
edge X -> last
"""

CYCLIC = """
model Cyclic over graphs generates trees(outdegree = 1)
input  word   : categorical{x, y, z} from symbol
state  g      : real[3] in source for 2 rounds
state  rest   : real[3] in source until stable
state  h      : real[3]
output symbol : categorical{a, b}
param E    : real[word, 3]
param A, B : real[3, 3]
start g = E[word]
g = tanh(g + sum(k in neighbors: A @ q[k] g))
rest = g + 0.3 * mean(k in neighbors: tanh(q[k] rest))
h = tanh(B @ q h + attend(v in source: q h @ (rest[v] / sqrt(rest[v] @ rest[v])), g[v]) + depth)
edge h -> symbol
edge h, symbol -> leaf
"""

MEASURED = """
model Measured generates trees(outdegree = 2)
state  h      : real[2]
output length : real
output double : real
param A : real[2, 2]
param w : real[2]
h = tanh(A @ q h + q length + q1 h)
length ~ Normal(w @ h, 0.5)
double = 2 * length
outdegree ~ Categorical(logits = [1.5, 0, length / 4])
"""
