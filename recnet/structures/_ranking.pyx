"""An order of a connected graph's nodes that comes from the graph, and not from how they were numbered.

It is colour refinement, splitting by the smaller parts as Hopcroft's algorithm does, so it takes O(m log n).
Where nodes stay alike, one is singled out and refinement goes on. Which one makes no difference if a symmetry
swaps them. That is so in every tree, and fails only in some highly regular graphs.
"""

cimport cython


def ranked(list neighbours, list colours, list marks):
    """The nodes, sorted by falling degree, then by colour, then by their surroundings.

    `marks`, if given, are finer colours. They only break the ties that remain.
    """
    cdef Py_ssize_t node, cell = 0, count = len(colours)
    cdef list keys = [(-len(neighbours[node]), colours[node]) for node in range(count)]
    cdef Partition partition = Partition(neighbours, keys), finer = None
    cdef set alike
    if marks:
        marked = list(zip(partition.cell_of, marks))
        if len(set(marked)) > len(partition.cells):
            finer = Partition(neighbours, marked)
    while len(partition.cells) < count:
        alike = partition.cells[cell]
        if len(alike) == 1:
            cell += 1
        elif finer is None:
            partition.single_out(alike.pop())
        else:
            node = min(alike, key=finer.cell_of.__getitem__)
            partition.single_out(node)
            finer.single_out(node)
    places = [partition.first_cells[node] * count + partition.cell_of[node] for node in range(count)]
    return sorted(range(count), key=places.__getitem__)


@cython.final
cdef class Partition:
    """The cells of nodes that refinement has not told apart. Cell numbers do not depend on node numbers."""

    cdef list neighbours, cells, cell_of, first_cells

    def __init__(self, list neighbours, list keys):
        cdef dict alike = {}
        self.neighbours, self.cells, self.cell_of = neighbours, [], [0] * len(keys)
        for node, key in enumerate(keys):
            (<list>alike.setdefault(key, [])).append(node)
        stack = [self.add(alike[key]) for key in sorted(alike)]
        self.first_cells = list(self.cell_of)
        self.refine(stack)

    cdef single_out(self, node):
        cdef set alike = self.cells[self.cell_of[node]]
        alike.discard(node)
        if alike:
            self.refine([self.add([node])])
        else:
            alike.add(node)

    cdef add(self, list nodes):
        cdef object number = len(self.cells)
        self.cells.append(set(nodes))
        for node in nodes:
            self.cell_of[node] = number
        return number

    cdef Py_ssize_t size(self, Py_ssize_t cell) except -1:
        return len(<set>self.cells[cell])

    cdef refine(self, list stack):
        cdef set waiting = set(stack)
        cdef list parts
        cdef dict found, by_edges
        while stack and len(self.cells) < len(self.cell_of):
            splitter = stack.pop()
            waiting.remove(splitter)
            found = self.groups(splitter)
            for cell in sorted(found):
                by_edges = found[cell]
                parts = self.split(cell, [by_edges[key] for key in sorted(by_edges)])
                left_out = cell
                if cell not in waiting:
                    for part in parts:
                        if self.size(part) > self.size(left_out):
                            left_out = part
                for part in parts:
                    if part != left_out:
                        stack.append(part)
                        waiting.add(part)

    cdef dict groups(self, Py_ssize_t splitter):
        """For each cell with edges to the splitter, the nodes that have such edges, grouped by the edges'
        colours.
        """
        cdef dict seen = {}, found = {}
        cdef tuple edge
        cdef list colours
        for node in <set>self.cells[splitter]:
            for edge in <list>self.neighbours[node]:
                if self.size(self.cell_of[edge[0]]) > 1:
                    (<list>seen.setdefault(edge[0], [])).append(edge[1])
        for node, colours in seen.items():
            colours.sort()
            by_edges = found.setdefault(self.cell_of[node], {})
            (<list>(<dict>by_edges).setdefault(tuple(colours), [])).append(node)
        return found

    cdef list split(self, cell, list groups):
        cdef Py_ssize_t at, total = 0, largest = 0
        cdef list parts = [cell]
        for at in range(len(groups)):
            total += len(groups[at])
            if len(groups[at]) > len(groups[largest]):
                largest = at
        if total == self.size(cell):
            del groups[largest]
        for group in groups:
            (<set>self.cells[cell]).difference_update(group)
            parts.append(self.add(group))
        return parts
