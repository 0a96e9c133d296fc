"""The tensor layer: operations on shaped arrays, each defined once, which emit the IR's statements.

Importing this package defines every primitive.
"""

from recnet.compiler.tensors import axes, contraction, elementwise, matrices, shapes, special

__all__ = ["axes", "contraction", "elementwise", "matrices", "shapes", "special"]
