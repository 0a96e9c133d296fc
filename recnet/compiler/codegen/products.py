"""This module prints matrix products, as jobs for the tiled kernels or row by row."""

from collections.abc import Iterator
from contextlib import contextmanager

from recnet.compiler.codegen.function import Function
from recnet.compiler.codegen.spelling import is_erratic, is_padded_row
from recnet.compiler.codegen.workspace import Workspace, pack_of
from recnet.compiler.ir.statements import Product
from recnet.compiler.tensors.layout import is_tiled, shares_matrices, varies


class ProductLines:
    """What a product prints around its loop over rows, and inside it."""

    def __init__(self, product: Product, code: Function, workspace: Workspace) -> None:
        self._product, self._code, self._workspace = product, code, workspace
        self._tiled, self._outer = is_tiled(product), product.form == "outer"
        self._small = shares_matrices(product) and not self._tiled
        self._fixed = not (varies(product.matrix) or product.matrix.guards)
        flags = {
            "FRESH" if product.mode == "set" else "ADD": True,
            "TRANSPOSED": product.form == "transposed",
            "VARIED": self._tiled and varies(product.matrix),
            "PADDED": shares_matrices(product) and not self._outer and is_padded_row(product.target),
        }
        self._shape = ", ".join(map(code.spell.integer, (*product.shape, product.stride or product.shape[1])))
        self._how = " | ".join(flag for flag, holds in flags.items() if holds)

    @contextmanager
    def around(self) -> Iterator[None]:
        code, product = self._code, self._product
        if self._tiled:
            code.range_of(product.domain.scope)
            code.line(f"{code.local('integer', 'count')} = 0")
        elif self._small and self._fixed and self._outer:
            rows, columns = product.shape
            code.line(f"clear({self._sums()}, {rows} * padded({columns}))")
        elif self._small and self._fixed:
            code.line(f"{self._kept_panels()} = {self._panels()}")
        yield
        if self._tiled and self._outer:
            code.line(f"outer_products(b.task, b.jobs, count, {self._shape}, {self._how})")
        elif self._tiled:
            code.line(f"products(b.task, b.jobs, count, {self._source()}, {self._shape}, {self._how})")
        elif self._small and self._fixed and self._outer:
            code.line(f"flush_sums({code.spell.address(product.target)}, {self._sums()}, {self._shape})")

    def print(self) -> None:
        code, product = self._code, self._product
        refs = product.target, product.left, product.right
        # A product with zeros is skipped: an absent input, or a child that is not there.
        guard = code.spell.guard(*refs)
        addresses = [code.spell.address(ref) for ref in refs]
        with code.each(product):
            if self._tiled and is_erratic(*refs):
                code.line(f"count = queue_if({guard}, b.jobs, count, {', '.join(addresses)})")
            else:
                with code.block(guard and f"if {guard}"):
                    code.line(self._call(*addresses))
            code.spells(product)

    def _call(self, target: str, left: str, right: str) -> str:
        if self._tiled:
            return f"count = queue(b.jobs, count, {target}, {left}, {right})"
        if self._small and not self._outer:
            panels = self._kept_panels() if self._fixed else self._panels()
            return f"small_product({target}, {panels}, {right}, {self._shape}, {self._how})"
        if self._small and self._fixed:
            return f"small_outer_product({self._sums()}, {left}, {right}, {self._shape.rpartition(',')[0]})"
        name = "outer_product" if self._outer else "product"
        return f"{name}({target}, {left}, {right}, {self._shape}, {self._how})"

    def _name(self) -> str:
        return self._code.spell.buffer(self._product.matrix.buffer)

    def _source(self) -> str:
        return f"&b.{self._workspace.pack(pack_of(self._product))}, b.{self._name()}"

    def _panels(self) -> str:
        matrix = self._code.spell.address(self._product.matrix)
        return f"panels_of(b.task, {self._source()}, {matrix}, {self._shape}, {self._how})"

    def _kept_panels(self) -> str:
        return self._code.fresh("panels", self._product, f"{self._name()}_panels")

    def _sums(self) -> str:
        rows, columns = self._product.shape
        assert isinstance(rows, int) and isinstance(columns, int)
        return self._code.array(self._product, f"{self._name()}_sums", columns, rows)
