"""Reading the treebank. The readers must agree on the sum of its labels."""

import gc
from pathlib import Path

import recnet
from contenders import InPasses


class Recnet(InPasses):
    def __init__(self, path: Path) -> None:
        self.path = path

    def check(self) -> list[float]:
        return [float(recnet.read(self.path).nodes["label"].sum())]

    def run(self, passes: int) -> None:
        for _ in range(passes):
            recnet.read(self.path)


class NLTK(InPasses):
    def __init__(self, path: Path) -> None:
        from nltk import Tree

        self.path, self.parse = path, Tree.fromstring

    def check(self) -> list[float]:
        return [float(sum(int(node.label()) for tree in self._read() for node in tree.subtrees()))]

    def ready(self, passes: int) -> None:
        self.kept = []  # Freeing the trees is no part of reading them.

    def run(self, passes: int) -> None:
        self.kept = [self._read() for _ in range(passes)]

    def _read(self) -> list:
        gc.disable()  # The collector would walk the growing list of trees again and again.
        try:
            with self.path.open(encoding="utf-8") as lines:
                return [self.parse(line) for line in lines if line.strip()]
        finally:
            gc.enable()
