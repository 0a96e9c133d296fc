"""The public class `Structures`, which wraps a `Store`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recnet._support.read_only import read_only_view
from recnet.errors import DataError
from recnet.structures.arrays import Rows, first
from recnet.structures.pairs import has_sides, side_of, unpaired
from recnet.structures.scalars import quote
from recnet.structures.sizes import bytes_held
from recnet.structures.store import LEVELS, Attributes, Store
from recnet_dsl._host.display import Displayed

if TYPE_CHECKING:
    import networkx as nx

_Values = Mapping[str, Any] | None


class BadIndex(DataError, IndexError):
    """An index chooses no valid structures. This is also an `IndexError`, which is what a sequence raises."""


class Structures(Displayed):
    """Many sequences, trees, DAGs or graphs with their attributes, in flat arrays that never change.

    Make them with `recnet.read` or one of the `from_...` methods. Nodes are numbered over the whole set,
    structure after structure, in the order in which they were given.
    """

    __slots__ = ("__weakref__", "_store")

    def __init__(self, store: Store) -> None:
        if not isinstance(store, Store):
            raise DataError("make structures with `recnet.read`, `Structures.from_records` or its kin")
        self._store = store

    @classmethod
    def from_records(cls, records: Iterable[Mapping[str, Any]]) -> Self:
        """Make structures from one dict each, shaped like a line of a JSON lines file.

        `children` lists each node's children by their numbers within the structure, with `None` for an empty
        position. Without it, the nodes form a sequence. `nodes` maps each attribute to a value per node. The
        optional `graph` maps each attribute to one value, and `links` to lists shaped like `children`.
        A pair may also be `{"source": record, "target": record}`, with an optional `graph`.
        """
        from recnet.structures.records import from_records

        return cls(from_records(records))

    @classmethod
    def from_sequences(cls, sequences: Iterable[Any], name: str = "symbol", *, graph: _Values = None) -> Self:
        """Make structures from sequences in time order. The child of each step is the step before it.

        Each sequence is a dict from attribute to values, or just the values of the attribute `name`.
        `sequences` may also be one dict from each attribute to all its sequences. `graph` maps attributes to
        a value per sequence.
        """
        from recnet.structures.records import from_sequences

        return cls(from_sequences(sequences, name).with_values("graph", graph))

    @classmethod
    def from_terms(cls, terms: Iterable[str]) -> Self:
        """Make trees from terms such as `f(a, g(b))`.

        Each node has the attribute `symbol`. Text before a tab becomes the tree's `label`.
        """
        from recnet.structures.term_notation import from_terms

        return cls(from_terms(terms))

    @classmethod
    def from_arrays(
        cls,
        offsets: ArrayLike,
        child_offsets: ArrayLike | None = None,
        children: ArrayLike | None = None,
        *,
        nodes: _Values = None,
        graph: _Values = None,
        links: _Values = None,
    ) -> Self:
        """Make structures from copies of flat arrays, laid out like the properties of the same names.

        Without `child_offsets` and `children`, the structures are sequences. `nodes`, `graph` and `links` map
        attributes to a value per node, per structure and per entry of `children`.
        """
        from recnet.structures.records import from_arrays

        bare = cls(from_arrays(offsets, child_offsets, children))
        return bare.with_attributes(nodes=nodes, graph=graph, links=links)

    @classmethod
    def from_edges(
        cls,
        pairs: ArrayLike | Iterable[tuple[int, int]],
        *,
        count: int | None = None,
        nodes: _Values = None,
        links: _Values = None,
        graph: _Values = None,
    ) -> Self:
        """Make one structure with a link for each pair (parent, child) of node numbers, which count from 0.

        `nodes` maps attributes to a value per node, `links` to a value per pair, and `graph` to one value.
        The number of nodes is `count`; or else the length of their attributes; or else what the pairs need.
        """
        from recnet.structures.edges import from_edges

        return cls(from_edges(pairs, count, nodes, links, graph))

    @classmethod
    def from_pyg(cls, data: Any, *, directed: bool = False) -> Self:
        """Make structures from PyTorch Geometric's `Data`, or from a `Batch`, a list or a data set of them.

        An edge's source is the parent. Two opposite edges with equal attributes are one link, unless
        `directed` is set. Attributes keep their names, such as `x`, `edge_attr`, `y` and `train_mask`.
        """
        from recnet.structures.pyg import from_pyg

        return cls(from_pyg(data, directed=directed))

    @classmethod
    def from_networkx(
        cls, graphs: "nx.Graph[Any] | Iterable[nx.Graph[Any]]", *, break_cycles: bool = False
    ) -> Self:
        """Make structures from one networkx graph or several. A directed edge runs from parent to child.

        Children are ordered by the edges' `position` (from 1), or else as the edges were added. Each edge of
        an undirected graph becomes one link, which leads away from the graph's centre.

        `break_cycles` drops the back edges of a depth-first search, and counts them in the attribute
        `back_edges` of the node that they leave.
        """
        from recnet.structures.graphs import from_networkx

        return cls(from_networkx(graphs, break_cycles=break_cycles))

    @classmethod
    def concat(cls, parts: Iterable["Structures"]) -> Self:
        """Concatenate sets of structures. An attribute that a part lacks is absent in that part."""
        from recnet.structures.records import each

        stores = [store_of(part) for part in each(parts, "Structures")]
        return cls(Store.concat(stores)) if stores else cls.from_records([])

    @classmethod
    def join(cls, a: "Structures", b: "Structures", /, **attributes: Any) -> Self:
        """Join each pair `a[i]`, `b[i]` under a new root, which is the last node and has `attributes`.

        An attribute takes one value for all the roots, or a list with a value for each pair.
        """
        from recnet.structures.roots import join

        return cls(join(unpaired(store_of(a), "join"), unpaired(store_of(b), "join"), attributes))

    @classmethod
    def pairs(cls, sources: "Structures", targets: "Structures") -> Self:
        """Pair each source with its target, as data for a model that generates.

        A pair is one structure, with the nodes of the source first. Their attribute `side` is "source" or
        "target", and the others get names such as `source.symbol`. `sources` and `targets` take pairs apart.
        """
        from recnet.structures.pairs import pairs

        return cls(pairs(store_of(sources), store_of(targets)))

    def to_records(self) -> list[dict[str, Any]]:
        """Return a dict of plain Python values for each structure, in the form that `from_records` takes."""
        from recnet.structures.records import to_records

        return list(to_records(self._store))

    def to_networkx(self) -> list["nx.MultiDiGraph[int]"]:
        """Return a networkx graph for each structure.

        Edges run from parent to child, and have the attribute `position`, which counts from 1.
        """
        from recnet.structures.graphs import to_networkx

        return to_networkx(self._store)

    def to_pyg(self, *, directed: bool = False) -> list[Any]:
        """Return a `Data` of PyTorch Geometric for each structure.

        Each link gives two opposite edges, so that messages pass as over `neighbors`. With `directed` it
        gives one, from parent to child. Numbers become tensors, and text and ragged lists stay Python lists.
        """
        from recnet.structures.pyg import to_pyg

        return to_pyg(self._store, directed=directed)

    def to_pandas(self, level: str = "nodes") -> Any:
        """Return a data frame of the attributes of the "nodes", the structures ("graph") or the "links"."""
        from recnet.structures.frames import to_pandas

        return to_pandas(self._store, level)

    @property
    def shape(self) -> tuple[int]:
        """The tuple `(len(data),)`, which lets scikit-learn take subsets as it does of an array."""
        return (len(self),)

    @property
    def offsets(self) -> NDArray[np.int64]:
        """Structure `i` has the nodes from `offsets[i]` up to `offsets[i + 1]`."""
        return read_only_view(self._store.skeleton.offsets)

    @property
    def child_offsets(self) -> NDArray[np.int64]:
        """Node `v` has the entries of `children` from `child_offsets[v]` up to `child_offsets[v + 1]`."""
        return read_only_view(self._store.skeleton.child_offsets)

    @property
    def children(self) -> NDArray[np.int32]:
        """Each node's children by position, numbered over the whole set; -1 is an empty position."""
        return read_only_view(self._store.skeleton.children)

    @property
    def heights(self) -> NDArray[np.int32]:
        """The height of each node: the length of the longest path from it down to a leaf.

        If any structure has a cycle, this raises a `DataError` that names it.
        """
        return read_only_view(self._store.skeleton.heights)

    @property
    def depths(self) -> NDArray[np.int32]:
        """The depth of each node: the length of the longest path to it from a source.

        If any structure has a cycle, this raises a `DataError` that names it.
        """
        return read_only_view(self._store.skeleton.depths)

    @property
    def outdegrees(self) -> NDArray[np.int32]:
        """The number of each node's links to children. Empty positions do not count."""
        return read_only_view(self._store.skeleton.outdegrees)

    @property
    def indegrees(self) -> NDArray[np.int32]:
        """The number of each node's links from parents."""
        return read_only_view(self._store.skeleton.indegrees)

    @property
    def degrees(self) -> NDArray[np.int32]:
        """The number of links that touch each node, whichever way they point. A loop counts twice."""
        return read_only_view(self._store.skeleton.degrees)

    @property
    def acyclic(self) -> bool:
        """Whether no structure has a directed cycle or a loop, as every class but `graphs` requires."""
        return self._store.skeleton.survey.acyclic

    @property
    def supersources(self) -> NDArray[np.int32]:
        """The supersource of each structure: its only source, which reaches all other nodes.

        The entry is -1 for an empty structure, and -2 for any other that has no such node.
        """
        return read_only_view(self._store.skeleton.supersources)

    @property
    def sources(self) -> Self:
        """The source of each pair. Structures that are no pairs raise a `DataError`."""
        return type(self)(side_of(self._store, "source"))

    @property
    def targets(self) -> Self:
        """The target of each pair. Structures that are no pairs raise a `DataError`."""
        return type(self)(side_of(self._store, "target"))

    @property
    def nodes(self) -> Attributes:
        """The attributes of the nodes, by name. Each is a read-only array with a row per node."""
        return Attributes(self._store.skeleton, "nodes", self._store.nodes)

    @property
    def graph(self) -> Attributes:
        """The attributes of the structures, by name. Each is a read-only array with a row per structure."""
        return Attributes(self._store.skeleton, "graph", self._store.graph)

    @property
    def links(self) -> Attributes:
        """The attributes of the links, by name.

        Each is a read-only array with a row per entry of `children`.
        """
        return Attributes(self._store.skeleton, "links", self._store.links)

    def __len__(self) -> int:
        return len(self._store.skeleton.offsets) - 1

    def __iter__(self) -> Iterator[Self]:
        return (type(self)(self._store.take(slice(at, at + 1))) for at in range(len(self)))

    def __getitem__(self, index: int | slice | ArrayLike) -> Self:
        """Choose structures by a number, a slice, a list of numbers or a mask. The result is `Structures`."""
        return type(self)(self._store.take(_rows(index, len(self))))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._store,)

    def __sizeof__(self) -> int:
        return bytes_held(self)

    def __repr__(self) -> str:
        nodes, noun = self._store.skeleton.node_count, "pair" if has_sides(self._store) else "structure"
        parts = [f"{len(self):,} {noun}{'s' * (len(self) != 1)}, {nodes:,} node{'s' * (nodes != 1)}"]
        if nodes:
            depth = f"depth {self.heights.max():,}" if self.acyclic else "with cycles"
            parts[0] += f", outdegree {self.outdegrees.max()}, {depth}"
        parts += [f"{level} {getattr(self, level)!r}" for level in LEVELS if self._store.columns(level)]
        return f"<Structures: {'; '.join(parts)}>"

    def with_supersource(self, /, **attributes: Any) -> Self:
        """Return a copy in which each structure that lacks a supersource has a new node as one.

        Its children are the sources, and the first node of each cycle that no link enters.
        The new node comes last in its structure, and has `attributes`. Each takes one value, or a list with a
        value for each structure.
        """
        from recnet.structures.roots import with_supersource

        return type(self)(with_supersource(unpaired(self._store, "with_supersource"), attributes))

    def extended(self, steps: int, *, nodes: _Values = None) -> Self:
        """Return a copy in which each sequence has `steps` more steps at its end, for a forecast to fill.

        `nodes` maps attributes to a value for each new step, sequence after sequence. The others are absent.
        """
        from recnet.structures.extension import extended

        return type(self)(extended(unpaired(self._store, "extended"), steps, nodes))

    def shared(self) -> Self:
        """Return each structure as its minimal DAG, in which equal substructures are stored once.

        Substructures are equal if their shapes and the attributes of their nodes and links are. Of equal
        nodes, the first is kept.
        """
        from recnet.structures.minimal import minimal_dags

        return type(self)(minimal_dags(self._store))

    def binarized(
        self,
        side: str = "left",
        *,
        inherit: str | Sequence[str] = (),
        nodes: _Values = None,
        links: _Values = None,
    ) -> Self:
        """Return a copy in which no node has more than two children.

        `f(a, b, c)` becomes `f(*(a, b), c)` with `side="left"`, and `f(a, *(b, c))` with `side="right"`.

        A new node `*` copies the attributes in `inherit` from `f`, and has the values in `nodes`; the link to
        it has those in `links`. Its other attributes are absent.
        """
        from recnet.structures.binary import binarized

        return type(self)(binarized(unpaired(self._store, "binarized"), side, inherit, nodes, links))

    def rerooted(
        self, at: str | ArrayLike | Mapping[str, Any] = "center", *, branch: str | Sequence[str] | None = None
    ) -> Self:
        """Return a copy in which each tree has the new root `at`.

        `at` is "center", the middle of a longest path; a node's number within its tree, or one number per
        tree; or attribute values that exactly one node of each tree has, such as `{"name": "cat"}`.

        `branch` names the node attributes that describe the branch above their node, and so follow it. By
        default those are `length`, `deprel`, and a phylogeny's support values and rates.
        """
        from recnet.structures.rerooting import rerooted

        return type(self)(rerooted(unpaired(self._store, "rerooted"), at, branch))

    def reversed(self) -> Self:
        """Return a copy with every link reversed: a node's children are its former parents, in node order."""
        from recnet.structures.rewiring import reversed_links

        return type(self)(reversed_links(self._store))

    def with_attributes(self, nodes: _Values = None, graph: _Values = None, links: _Values = None) -> Self:
        """Return a copy with attributes of the nodes, the structures (`graph`) or the links added or
        replaced.

        Each argument maps names to a value per row. `None` in place of the values drops the attribute.
        """
        store = self._store.with_values("nodes", nodes).with_values("graph", graph)
        return type(self)(store.with_values("links", links))

    def with_table(
        self,
        table: Any,
        *,
        key: str | tuple[str, str] | None = None,
        level: str = "graph",
        missing: str | None = None,
        unused: str = "warn",
    ) -> Self:
        """Return a copy with a row of `table` joined to each structure, or with `level="nodes"` to each node.

        `table` is a result of `recnet.read_table`, a dict of columns or a data frame. Rows are matched by
        position, or by the values of `key`: one name, or a pair (attribute, column). Nodes that lack the
        attribute of a single `key` are matched by their `name`, in which an underscore matches a space.

        A structure without a row is an error, and a node without one gets no values; `missing="absent"` or
        `missing="error"` overrides that. `unused` says what to do about rows that match nothing: "warn",
        "error" or "ignore".
        """
        from recnet.structures.table import with_table

        return type(self)(with_table(self._store, table, key, level, missing, unused))

    def split(self, fractions: Iterable[float] | float, *, seed: int, by: str | None = None) -> list[Self]:
        """Split the structures at random into parts, whose shares are `fractions`.

        The fractions sum to 1, and a single number `f` stands for `[f, 1 - f]`. Structures with the same
        value of the attribute `by` stay in one part. For the nodes of a single graph, see `split_nodes`.
        """
        from recnet.structures.sampling import split

        return [self[part] for part in split(self._store, fractions, seed, by)]

    def split_nodes(
        self,
        labels: str | Sequence[str],
        parts: Iterable[Any] | float,
        *,
        seed: int | None = None,
        by: str | None = None,
    ) -> list[Self]:
        """Return a copy of the data for each part, in which only that part's nodes have their `labels`.

        `labels` names one attribute of the nodes, or several. `parts` is one of these:

        - fractions, as for `split`, which deal out the labelled nodes at random by `seed`;
        - values of the attribute `by`, such as `["train", "val", "test"]`;
        - masks with a truth value per node, as arrays or as the names of attributes.

        A node that is in two parts is an error.
        """
        from recnet.structures.node_splits import split_nodes

        return [type(self)(part) for part in split_nodes(self._store, labels, parts, seed, by)]

    def folds(self, k: int, *, seed: int, by: str | None = None) -> list[tuple[Self, Self]]:
        """Return `k` random pairs (train, test) for cross-validation. Each structure is in one test part.

        Structures with the same value of the attribute `by` stay in one part.
        """
        from recnet.structures.sampling import folds

        return [(self[~held], self[held]) for held in folds(self._store, k, seed, by)]

    def _error(self, reason: str, structure: int | None = None, node: int | None = None) -> DataError:
        """An error that names the file, line and number that a structure had when it was read or made.

        `structure` counts within this set, and `node` over the whole of it.
        """
        return self._store.skeleton.error(reason, structure, node)


def store_of(data: object) -> Store:
    """The `Store` inside a `Structures`. Any other argument raises a `DataError`."""
    if not isinstance(data, Structures):
        raise DataError(f"expected Structures, but got {quote(data)}")
    return data._store


def _rows(index: Any, count: int) -> Rows:
    if type(index) is tuple and len(index) == 2 and index[1] is Ellipsis:
        index = index[0]
    if isinstance(index, slice):
        chosen = range(count)[index]
        if chosen.step == 1:
            return slice(chosen.start, chosen.start + len(chosen))
        return np.arange(chosen.start, chosen.stop, chosen.step)
    if type(index) is int or (isinstance(index, Integral) and not isinstance(index, bool)):
        if not -count <= (number := int(index)) < count:
            raise BadIndex(f"there is no structure {quote(index)} among {count}")
        return slice(number % count, number % count + 1)
    try:
        numbers = np.asarray(index)
    except ValueError:
        numbers = np.asarray(None)
    if numbers.ndim > 1 or (numbers.size and numbers.dtype.kind not in "biu") or isinstance(index, bool):
        hint = "; attributes are in `nodes` and `graph`" if isinstance(index, str) else ""
        raise BadIndex(
            f"structures are chosen by a number, a slice, numbers or a mask, not {quote(index)}{hint}"
        )
    numbers = numbers.ravel()
    if numbers.dtype.kind == "b":
        if len(numbers) != count:
            raise BadIndex(f"the mask has {len(numbers)} entries for {count} structures")
        return np.flatnonzero(numbers)
    if (at := first((numbers >= count) | (numbers < -count))) is not None:
        raise BadIndex(f"there is no structure {numbers[at]} among {count}")
    return numbers.astype(np.int64) % max(count, 1)
