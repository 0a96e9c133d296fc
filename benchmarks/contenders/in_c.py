"""The sentiment model as yardstick.c has it, written by hand."""

import ctypes
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from contenders import Base
from workload import RATE, Workload


class Runner(Base):
    def __init__(self, workload: Workload, batch: int) -> None:
        trees, start = workload.trees, workload.weights()
        self.run = _compiled(
            N=workload.n, MAX_NODES=max(map(len, trees.batches(batch))), MAX_HEIGHT=int(trees.height.max())
        )
        weights = (start["U"].T, start["E"], start["b"], start["C"], start["d"])
        self.trees, self.batch = len(trees), batch
        self.arrays = [array.ctypes for array in (trees.offsets, *trees.columns(), *map(_aligned, weights))]

    def loss(self) -> float:
        return self.run(self.trees, self.batch, ctypes.c_float(0), *self.arrays)

    def steps(self, count: int | None) -> None:
        trees = self.trees if count is None else min(count * self.batch, self.trees)
        self.run(trees, self.batch, ctypes.c_float(RATE), *self.arrays)


def _compiled(**sizes: int):
    compiler = shlex.split(os.environ.get("CC") or "cc")
    flags = ["-O3", "-march=native", "-fno-math-errno", *shlex.split(os.environ.get("CFLAGS", ""))]
    flags += [f"-D{name}={size}" for name, size in sizes.items()]
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_name("yardstick.c"), Path(folder, "yardstick.so")
        subprocess.run([*compiler, *flags, "-shared", "-fPIC", source, "-o", library, "-lm"], check=True)
        run = ctypes.CDLL(str(library)).run
    run.restype = ctypes.c_double
    return run


def _aligned(array: np.ndarray) -> np.ndarray:
    room = np.empty(array.size + 16, np.float32)
    view = room[-room.ctypes.data % 64 // 4 :][: array.size]
    view[:] = array.ravel()
    return view
