"""Small, valid files that between them use each format's whole syntax. Mutation starts from these."""

_MOLFILE = """\
acetate
  sample

  4  3  0  0  0  0  0  0  0  0999 V2000
    0.0000    0.0000    0.0000 C   0  0
    1.0000    0.0000    0.0000 C   0  0
    2.0000    1.0000    0.0000 O   0  0
    2.0000   -1.0000    0.0000 O   0  5
  1  2  1  0
  2  3  2  0
  2  4  1  0
M  CHG  1   4  -1
M  END
> <pKa>
4.76

$$$$
"""
_V3000 = """\


water
  0  0  0     0  0            999 V3000
M  V30 BEGIN CTAB
M  V30 COUNTS 3 2 0 0 0
M  V30 BEGIN ATOM
M  V30 1 O 0 0 0 0 CHG=0
M  V30 2 H 1 0 0 0 MASS=2
M  V30 3 H 0 1 0 0
M  V30 END ATOM
M  V30 BEGIN BOND
M  V30 1 1 1 2
M  V30 2 1 1 3
M  V30 END BOND
M  V30 END CTAB
M  END
"""
_CONLLU = """\
# sent_id = s1
# weight = 0.5
1 Cats cat NOUN NNS Number=Plur 2 nsubj _ _
2-3 don't _ _ _ _ _ _ _ _
2 do do VERB _ _ 0 root _ _
3 n't not PART _ _ 2 advmod _ _
3.1 swim _ _ _ _ _ _ 2:conj _

1 _ _ X _ _ 0 root _ SpaceAfter=No

"""
_GRAPHML = """\
<?xml version="1.0" encoding="UTF-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="w" for="node" attr.name="w" attr.type="double"><default>0.5</default></key>
<key id="k" for="edge" attr.name="position" attr.type="int"/>
<key id="y" for="graph" attr.name="y" attr.type="boolean"/>
<key id="s" for="all" attr.name="s" attr.type="string"/>
<graph id="G" edgedefault="directed"><data key="y">true</data>
<node id="a"><data key="w">2</data><data key="s"><![CDATA[x]]>&amp;&#65;</data></node>
<node id="b"><graph edgedefault="directed"><node id="c"/></graph></node><!-- note -->
<edge source="a" target="b"><data key="k">1</data></edge>
<edge source="a" target="c"><data key="k">3</data></edge>
</graph>
</graphml>
"""
_PYTHON = """\
import os
class A:
    async def f(self, n=1, *rest):
        for i in range(n):
            if i and not rest: continue
            elif i > 2: break
        else:
            return [x for x in rest]
        try:
            with g() as h: raise E(f"{h!r:>{n}}")
        except (E, F): pass
        finally: del n
def g(x):
    while True:
        match x:
            case [1, *_] if x: return lambda: 0
            case _: assert x, 'no'
"""

UNRECOGNISED = {
    "sexpr": ['(f a (g "b c"))\n; note\nf \u00e9 ( g b )\n'],
    "words": ["where is c0\n\nc\u00e9 ( a\n"],
}
"""The samples of formats that only a file's name or `format` tells."""
READERS = {
    "jsonl": [
        (
            '{"children": [[], [null, 0]], "nodes": {"w": ["\u00e9", null], "v": [[1, 2.5], [3, 4]]}}\n'
            '{"nodes": {"w": ["a", ["b", "c"]]}, "graph": {"y": 1}, "links": {"e": [[], [2]]}}\n'
        ),
        '# note\n{"children": [[1, 2], [2], []],\n "nodes": {"n": [1, 2, 3], "t": [true, false, null]}}\n',
    ],
    "ptb": [
        "(3 (2 It) (4 (2 's) (4 caf\u00e9\u00a0noir)))\n( (1 dull)\n\t(2 .) )\n",
        "# note\n(NP the (\\N hot\\u{20}dog))\n\n(S (X \\u{}))\n",
    ],
    "terms": ['1\tf(a, "b, c", g(\u00e9))\n0\tg(a,\n  b)\n', "# note\nh('\\u0041\\n', k())\nx\n"],
    "pairs": [
        'where is c0\tlambda $0 ( loc:t "c 0" $0 )\n# note\nsize of caf\u00e9\t(size (the \u00e9))\n',
        "f(a, b)\t(g b a)\nh(a)\ta\nk(b)\t(k (k b))\n",
    ],
    "inex": ["1:110(37($) 69(2($)))\n# note\n10:5($)\n"],
    "conllu": [
        "".join(line if "#" in line else line.replace(" ", "\t") for line in _CONLLU.splitlines(True))
    ],
    "newick": [
        "[&R] ((a:0.1,'b ''\u00e9''':2e-3[&&NHX:S=x])90:1,c[note]);\n(a,(b,));\n",
        "#NEXUS\nbegin trees;\ntranslate 1 a, 2 'b c';\ntree t = [&U] (1[&r=0.5,h={1,2}]:1,2:2);\nend;\n",
    ],
    "csv": [
        ',k,x\n1,"a",0.5\n2,b,NA\n3,a,1\n',
        'sep=;\nk;x;note\na;1.288,75;"x; ""y""\nz"\nb;-3,5;\n',
        "Title\n\n# note\nk\tx\n007\t1e3\n8\t2\n",
    ],
    "smiles": [
        "CC(=O)[O-] acetate\nc1ccccc1Cl\n[2H]C#N.[Na+] salt\n",
        "smiles,y\nC/C=C\\C,1.5\nN[C@@H](C)C%10CC%10,2\n",
    ],
    "sdf": [_MOLFILE, _V3000, _MOLFILE + _V3000],
    "ct": ["ethanal\n3 2\n0.0 0.0 0.0 C\n1.0 0.5 0.0 C\n2.0 0.0 0.0 O\n1 2 1 1\n2 3 2 2\n"],
    "dot": [
        (
            'strict digraph G { y=1; node [w=0.5]; a [label="x\\"" + "y"]; // note\n'
            "a:p:n -> {b c} -> d [k=2]; subgraph s { edge [k=<<b>1</b>>]; e -> d } /* note */ }\n"
        ),
        'digraph { 1 -> 2 [position=2]; 1 -> 3 [position=1]; 2 [v="[1, 2]"] }\ngraph { a -- b -- c -- a }\n',
    ],
    "graphml": [
        _GRAPHML,
        (
            '<!DOCTYPE graphml><graphml><graph edgedefault="undirected"><node id="a"/><node id="b"/>\n'
            '<edge source="a" target="b"/></graph></graphml>\n'
        ),
    ],
    "bench": ["INPUT(a)\nINPUT(b)\nOUTPUT(s)\ns = XOR(c, b) # note\nc = LUT 0x8 (a, z)\nz = gnd\n"],
    "aiger": [
        "aag 4 2 1 1 1\n2\n4\n6 8 0\n9\n8 2 7\ni0 x\nl0 s\no0 y\nc\nnote\n",
        "aag 3 2 0 0 1 1 1 1 1\n2\n4\n6\n3\n2\n6\n1\n5\n6 2 4\nb0 bad\n",
        "aig 5 2 1 1 2\n10\n11\n\x04\x02\x01\x03i0 x\no0 y\n",
    ],
    "tptp": [
        (
            "% note\nfof(a1, axiom, ! [X, Y] : (p(X, f(Y)) => ~ ? [Z] : Z != 'b c'), file('x', a)).\n"
            "cnf(2, negated_conjecture, p(1.5, -2/3) | ~ $true). /* note */\n"
        ),
        "include('more.ax', [m]).\ntff(t, type, c: $int > $o).\ntff(u, axiom, ! [X: $int] : c(X)).\n",
        'C fof(c, conjecture, p <=> (q & r)).\n+ fof(d, axiom, a = "b").\n',
    ],
    "python": [_PYTHON],
}

INCLUDED = "fof(m, axiom, p).\nfof(n, axiom, q).\n"

TU = {
    "DS_A.txt": "1, 2\n2, 1\n2, 3\n3, 2\n4, 5\n5, 5\n",
    "DS_graph_indicator.txt": "1\n1\n1\n2\n2\n",
    "DS_graph_labels.txt": "1\n-1\n",
    "DS_node_labels.txt": "0\n1\n0\n2\n2\n",
    "DS_edge_labels.txt": "0\n0\n1\n1\n0\n3\n",
    "DS_node_attributes.txt": "0.5, 1\n1, 2\n3, 4e1\n0, 0\n1, 1\n",
}

EDGES = [
    'source,target,w\n1,2,0.5\n2,1,0.5\n"3",3,NA\n',
    ",u,v\n0,1.0,2\n1,2.0,1\n",
    "# note\nu v\n" + "1 2\n2 3\n" * 501,  # Long enough to be cut in bulk.
]
NODES = "id,label,words\n3,a,19 146\n1,,7\n2,b,\n4,a,3 5\n"

_ROOTS = [{"roots": "center"}, {"roots": "all"}]
_MOLECULES = [*_ROOTS, {"hydrogens": "keep"}, {"hydrogens": "add"}]
OPTIONS = {
    "csv": [{"by": "k"}, {"decimal": ","}, {"columns": ["k", "x", "z"]}, {"delimiter": ";"}],
    "smiles": _MOLECULES,
    "sdf": _MOLECULES,
    "ct": _MOLECULES,
    "tu": [*_ROOTS, {"break_cycles": False}, {"roots": "all", "break_cycles": False}],
    "edges": [{"directed": False}, {"columns": ["u", "v"]}, {"decimal": ","}],
    "dot": [*_ROOTS, {"break_cycles": True}],
    "graphml": [*_ROOTS, {"break_cycles": True}],
    "tptp": [{"includes": False}],
    "python": [{"graph": "flow"}, {"graph": "flow", "break_cycles": False}],
}

TREE = "((Homo_sapiens:1,Pan:2):3,'Gorilla g.':4);"
ALIGNMENTS = [
    ">Pan troglodytes\na-\ngb\n\n>Homo sapiens\nACGU\n; note\n>Gorilla_g.\nAR NT\n",
    ">Pan\nMKLE\n>Homo_sapiens\nMXZF\n>Gorilla_g.\nPQ-E\n",
    "3 4\nHomo_sapiens ACGT\nPan A?GB\nGorilla_g. AR-T\n",
    " 3 4\nHomo sapiens\nAC\nGT 4\nPan  .-\n.B\nGorilla g.  AR\n-T\n\n// notes\n2 4\n",
    "3 4 I\nHomo_sapiens AC\nPan  A-\nGorilla_g. AR\n\n  GT\n  GB\n  -T\n",
    (
        "#NEXUS\n[a; b]\nbegin data; dimensions ntax=3 nchar=4; format datatype=DNA gap=~ interleave=no;\n"
        "matrix\nHomo_sapiens\nAC[it's]\nGT\nPan A~GB\n'Gorilla g.' A{AG}?T;\nend;\n"
    ),
    (
        "#nexus\nBEGIN CHARACTERS; DIMENSIONS NCHAR = 4; FORMAT INTERLEAVE MATCHCHAR=.;\nMATRIX\n"
        "Homo_sapiens AC\nPan .-\nGorilla_g. .(A G)\n\nPan .B\nHomo_sapiens GT\nGorilla_g. N.\n;\nEND;\n"
    ),
]

TABLES = [*READERS["csv"], 'file  y\n"m 1.ct"  0.5\nm2.ct -1\n']

VECTORS = ["the 0.1 -2 3e-1\nCaf\u00e9 1 2 3\nat home 4 5 6\n", "2 2\nthe 0.5 1.5\n7 1.0 2.0\n"]

TIMBUK = [
    "Ops a:0 f:2\nAutomaton A\nStates p q\nFinal States q\nTransitions\na -> p\nf(p,p) -> q\n",
    (
        '(* note *)\nOps #:0 "g h":2\nVars x\nAutomaton B # note\nStates p:0 q:0\nFinal States p\n'
        'Transitions\n# -> p\n"g h"(_, p) -> q\n"g h"(q,q) -> p\n'
    ),
]

SAVED = [
    """\
model Net over trees(outdegree = 2)
const n = 2
input word : categorical(*)
state h : real[n]
output y : categorical(*) at supersource
edge word -> h
edge h -> h : q1^-1, q2^-1
edge h -> y
""",
    """\
model Hidden over trees(outdegree = 2)
state S : categorical(2)
output word : categorical(*)
edge S -> S : q1^-1, q2^-1
edge S -> word
""",
]

RECORDS = [
    {"children": [[], [], [0, 1]], "nodes": {"word": list(words)}, "graph": {"y": y}}
    for words, y in [("aab", 0), ("abb", 1), ("bab", 1), ("bba", 0), ("aaa", 2), ("bbb", 2)]
]
