"""The sentiment model as yardstick.c has it, written by hand."""

import ctypes
import os
import shlex
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from contenders import InPasses
from workload import CHECKED_STEPS, RATE, Workload


class Runner(InPasses):
    def __init__(self, workload: Workload, *, batch: int, training: bool) -> None:
        data, start = workload.data, workload.weights()
        self.pass_over = _compiled(N=workload.n, MAX_NODES=len(data.heights), MAX_HEIGHT=data.heights.max())
        columns = data.offsets, *workload.pairs().T, data.heights, workload.codes("word"), data.nodes["label"]
        weights = np.vstack([start["A1"].T, start["A2"].T]), *(start[name] for name in "EbCd")
        arrays = *(np.ascontiguousarray(column, np.int32) for column in columns), *map(_aligned, weights)
        self.arrays = [array.ctypes for array in arrays]
        self.trees, self.batch, self.rate = len(data), batch, RATE if training else 0

    def check(self) -> list[float]:
        if not self.rate:
            return [self._pass(self.trees, 0)]
        trees = min(CHECKED_STEPS * self.batch, self.trees)
        before, _, after = (self._pass(trees, rate) for rate in (0, self.rate, 0))
        return [before, after]

    def run(self, passes: int) -> None:
        for _ in range(passes):
            self._pass(self.trees, self.rate)

    def _pass(self, trees: int, rate: float) -> float:
        return self.pass_over(trees, self.batch, ctypes.c_float(rate), *self.arrays)


@cache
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
