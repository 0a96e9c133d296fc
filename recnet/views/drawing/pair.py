"""The picture of a pair: its source and its target as outlines, with the attention between them."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from recnet.encoding.skeleton import Skeleton, Slot
from recnet.views.attention import Attention
from recnet.views.drawing import marks
from recnet.views.drawing.svg import TIES, Canvas, element, group, line, paint, text_width
from recnet.views.parts import ends
from recnet.views.unfolded import shortened
from recnet_dsl.diagnostics.report import counted

_FONT, _SMALL, _BOLD = 13, 10, 1.2
_ROW, _BOX, _INDENT, _CELL = 23, 19, 14, 25
_LONGEST = 24
_FAINTEST = 0.02
"""A smaller weight gets no line, and no number in its cell."""


class _Outline:
    """Nodes one under another. Each is set in from the parent through which it is first reached.

    The steps of a sequence are in time order, and are not set in.
    """

    def __init__(self, skeleton: Skeleton, nodes: Sequence[int], labels: Sequence[str], left: float) -> None:
        self.skeleton, self.links = skeleton, [slot for node in nodes for slot in skeleton.children(node)]
        self.labels = {node: shortened(labels[node], _LONGEST) for node in nodes}
        self.left, self.starts = left, dict[int, complex]()
        """The middle of each node's left side."""
        self.branches: set[Slot] = set()
        """The links that the layout follows. Any other is an arrow on the left."""

    def as_tree(self) -> "_Outline":
        roots = sorted(self.labels, key=lambda node: bool(self.skeleton.parents(node)))
        stack: list[tuple[int, int, Slot | None]] = [(root, 0, None) for root in reversed(roots)]
        while stack:
            node, depth, link = stack.pop()
            if node not in self.starts:
                self.starts[node] = complex(self.left + _INDENT * depth, _ROW * len(self.starts))
                self.branches |= {link} if link else set()
                stack += [(ends(s)[1], depth + 1, s) for s in reversed(self.skeleton.children(node))]
        return self

    def as_sequence(self) -> "_Outline":
        steps = sorted(self.labels, key=self.skeleton.heights.__getitem__)
        self.starts = {node: complex(self.left, _ROW * row) for row, node in enumerate(steps)}
        self.branches = set(self.links)
        return self

    def width(self, node: int) -> float:
        return text_width(self.labels[node], _FONT) * _BOLD + text_width(str(node), _SMALL) + 18

    def end(self, node: int) -> complex:
        return self.starts[node] + self.width(node)

    @property
    def right(self) -> float:
        return max((self.end(node).real for node in self.starts), default=self.left)

    def draw(self, canvas: Canvas, heading: str) -> Iterator[str]:
        if self.starts:
            yield canvas.text(complex(self.left, -_ROW - 2), heading, 12, "faint", start=True)
        for slot in self.links:
            parent, child = ends(slot)
            start, end = self.starts[parent], self.starts[child]
            if slot in self.branches and end.real == start.real:
                points = line(end + 12 + 0.5j * _BOX, start + 12 - 0.5j * _BOX)
            elif slot in self.branches:
                corner = complex(start.real + 6, end.imag)
                points = line(start + 6 + 0.5j * _BOX, corner) + line(corner, end)[1:]
            else:
                start, end, reach = start - 4j, end + 4j, self.left - 22 - abs((end - start).imag) / 8
                points = [start, complex(reach, start.imag - 6), complex(reach, end.imag + 6), end]
            drawn = canvas.curve(points, "faint", width=1.1, arrow=slot not in self.branches)
            title = f"node {child} is child {slot.position} of node {parent}"
            yield group("link", title, [drawn], parent=parent, child=child, position=slot.position)
        for node, start in self.starts.items():
            centre, look = start + self.width(node) / 2, paint(fill="card", stroke="ink")
            number = self.end(node) - 6 - text_width(str(node), _SMALL) / 2
            drawn_node = [
                canvas.box(centre, complex(self.width(node), _BOX), 6, class_="rn-shape", **look),
                canvas.text(start + 6, self.labels[node], _FONT, start=True, bold=True),
                canvas.text(number, str(node), _SMALL, "faint"),
            ]
            title = f"[{node}] {self.labels[node]}"
            yield group("node", title, drawn_node, node=node, x=centre.real, y=centre.imag)


def draw(
    skeleton: Skeleton,
    labels: Sequence[str],
    attentions: Sequence[Attention],
    cut: Sequence[Slot],
    *,
    sequence: bool,
) -> str:
    """The source, a line for each weight, the target in its order, and then a table for each head."""
    canvas, count = Canvas(), len(skeleton.given)
    source = _Outline(skeleton, [node for node in skeleton.nodes if node < count], labels, 0)
    source = source.as_sequence() if sequence else source.as_tree()
    near = max(source.right, 44) + 8
    far = near + (130 if attentions else 20)
    target = _Outline(skeleton, [node for node in skeleton.nodes if node >= count], labels, far + 8).as_tree()
    # Where the sides differ in length, the lines are flatter if the shorter source is spread out.
    if attentions and 1 < len(source.starts) < len(target.starts):
        spread = min((len(target.starts) - 1) / (len(source.starts) - 1), 2)
        source.starts = {node: complex(at.real, at.imag * spread) for node, at in source.starts.items()}

    parts, keys, left = [], [], max(target.right, far + 130) + 12
    if attentions and source.starts and target.starts:
        parts += [_leader(canvas, source.end(node), near) for node in source.starts]
        parts += [_leader(canvas, start, far) for start in target.starts.values()]
        for number, attention in enumerate(attentions):
            colour = f"tie-{number % len(TIES)}"
            parts += _lines(canvas, attention, source, target, near, far, colour)
            keys.append(_key(canvas, attention, colour))
            for name, weights in attention.heads():
                parts += _table(canvas, name, weights, source, target, left, colour)
                left = canvas.right + 16
        if any(attention.weights is not None for attention in attentions):
            parts[:0] = [
                _leader(canvas, target.end(n), max(target.right, far + 130) + 12) for n in target.starts
            ]
    parts += [*source.draw(canvas, "Source"), *target.draw(canvas, "Target, in its order")]
    if cut:
        keys.append(marks.note(canvas, f"This is a part of the pair: {counted(len(cut), 'link')} cut."))
    if keys:
        parts.append(marks.legend(canvas, keys))
    return canvas.finish("structure rn-pair", "The source and the target", parts)


def _leader(canvas: Canvas, start: complex, x: float) -> str:
    return canvas.curve(line(start, complex(x, start.imag)), "line", arrow=False, width=1, dashes="1 2")


def _key(canvas: Canvas, attention: Attention, colour: str) -> marks.Key:
    words = f"attention of {attention.name}" + ", in %" * (attention.weights is not None)
    return marks.key(canvas, words, lambda at: canvas.curve(line(at - 11, at + 11), colour, arrow=False))


def _lines(
    canvas: Canvas,
    attention: Attention,
    source: _Outline,
    target: _Outline,
    near: float,
    far: float,
    colour: str,
) -> Iterator[str]:
    """Yield a line for each weight, which is the mean over the heads. Without weights, all are alike."""
    weights = None if attention.weights is None else attention.weights.mean(axis=0)
    for node, start in target.starts.items():
        for read, end in source.starts.items():
            weight = None if weights is None else float(weights[node - len(source.skeleton.given), read])
            if weight is None or weight >= _FAINTEST:
                a, b, bend = complex(far, start.imag), complex(near, end.imag), (far - near) * 0.4
                width, opacity = (0.7, 0.3) if weight is None else (0.8 + 3.4 * weight, 0.1 + 0.8 * weight)
                drawn = canvas.curve([a, a - bend, b + bend, b], colour, arrow=False, width=width)
                faded = element("g", drawn, opacity=f"{opacity:.2f}")
                yield element("g", faded, class_="rn-attention", data_node=node, data_read=read)


def _table(
    canvas: Canvas,
    name: str,
    weights: NDArray[np.float64],
    source: _Outline,
    target: _Outline,
    left: float,
    colour: str,
) -> Iterator[str]:
    """Yield a cell for each weight: in the row of the target's node, under the label of the source's."""
    for column, read in enumerate(source.starts):
        x, label = left + _CELL * (column + 0.5), source.labels[read] or str(read)
        foot, slant = complex(x - 2, -_ROW / 2 - 4), text_width(label, 12) / math.sqrt(2)
        canvas.cover(foot + complex(slant + 6, -slant - 6))
        turned = f"translate({foot.real:.1f} {foot.imag:.1f}) rotate(-45)"
        words = Canvas().text(0, label, 12, start=True)
        yield element("g", words, class_="rn-column", data_node=read, transform=turned)
        for node, start in target.starts.items():
            if math.isnan(weight := float(weights[node - len(source.skeleton.given), read])):
                continue
            at, size = complex(x, start.imag), complex(_CELL - 1, _ROW - 1)
            drawn = [
                canvas.box(at, size, 2, class_="rn-shape", **paint(fill="card")),
                canvas.box(at, size, 2, fill_opacity=f"{weight:.3f}", **paint(fill=colour)),
            ]
            if weight >= _FAINTEST:
                drawn.append(canvas.text(at, f"{100 * weight:.0f}", 11, "paper" if weight > 0.7 else "ink"))
            title = f"[{node}] {target.labels[node]} to [{read}] {source.labels[read]}: {weight:.3g}"
            yield group("weight", title, drawn, node=node, read=read, of=name, weight=f"{weight:.6g}")
    bottom = max(start.imag for start in target.starts.values())
    yield canvas.text(complex(left, bottom + _ROW), name, 11.5, "faint", start=True)
