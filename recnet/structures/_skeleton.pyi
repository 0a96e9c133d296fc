import numpy as np
from numpy.typing import NDArray

_Offsets = NDArray[np.int64]
_Nodes = NDArray[np.int32]

def survey(
    offsets: _Offsets, child_offsets: _Offsets, children: _Nodes
) -> tuple[_Nodes, _Nodes, int, int, bool, bool]: ...
def depths(offsets: _Offsets, child_offsets: _Offsets, children: _Nodes) -> _Nodes: ...
def cut(
    offsets: _Offsets, child_offsets: _Offsets, children: _Nodes, first: int, last: int
) -> tuple[_Offsets, _Offsets, _Nodes, slice, slice]: ...
