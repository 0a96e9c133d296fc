"""What tells apart the vertices that one variable has at one node: the round, and the end of a link."""

from collections import Counter
from typing import NamedTuple

from recnet.encoding.skeleton import End, Skeleton, Slot
from recnet.encoding.unfold import InRound, Place, Vertex, node_of


class Copy(NamedTuple):
    """The round and the link of a vertex. Its `str` is such as `from 2, round 1`, or is empty."""

    round: int | None = None
    """The round that reads the vertex. It is None outside rounds, and after the last."""
    link: Slot | None = None
    """The link of a state per link, as its node sees it."""
    is_repeated: bool = False
    """Whether another link has the same parent and the same child."""

    @property
    def way(self) -> str:
        """The link in words: `to 5` at its parent's end and `from 2` at its child's."""
        if self.link is None:
            return ""
        position = f" #{self.link.position}" * self.is_repeated
        return f"{'from' if self.link.side else 'to'} {self.link.far}{position}"

    def __str__(self) -> str:
        return ", ".join(filter(None, [self.way, "" if self.round is None else f"round {self.round}"]))

    def to_dict(self) -> dict[str, object]:
        """The round and the link, where it has them, as JSON values."""
        found: dict[str, object] = {} if self.round is None else {"round": self.round}
        if link := self.link:
            end = "child" if link.side else "parent"
            found["link"] = {
                "parent": link.parent,
                "position": link.position,
                "child": link.child,
                "end": end,
            }
        return found


class Copies:
    """The copy that each place of one structure is."""

    def __init__(self, skeleton: Skeleton) -> None:
        self._skeleton = skeleton
        self._repeated: dict[int | None, set[int | None]] = {}

    def of(self, place: Place) -> Copy:
        own, round = (place.place, place.round) if isinstance(place, InRound) else (place, None)
        if not isinstance(own, End):
            return Copy(round)
        link = self._skeleton.slot_at(own)
        return Copy(round, link, link.child in self._repeated_children(link.parent))

    def name(self, vertex: Vertex) -> str:
        """A vertex in words, such as `h[2]`, `h[2, round 0]` or `m[2 to 5]`."""
        copy = self.of(vertex[1])
        gap = " " if copy.link else ", " if copy.round is not None else ""
        return f"{vertex[0]}[{node_of(vertex[1])}{gap}{copy}]"

    def _repeated_children(self, parent: int | None) -> set[int | None]:
        if parent not in self._repeated:
            # A part hides the links that leave it, and the name of a vertex must not depend on that.
            children = Counter(slot.child for slot in Skeleton.children(self._skeleton, parent))
            self._repeated[parent] = {child for child, count in children.items() if count > 1}
        return self._repeated[parent]
