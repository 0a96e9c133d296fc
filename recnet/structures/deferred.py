"""A column of text that is costly to make and seldom wanted."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from recnet.structures.arrays import Rows
from recnet.structures.columns import Text
from recnet.structures.packing import pack
from recnet.structures.scalars import Scalar


class Deferred(Text):
    """A text column that calls `value` for each of `keys` when it is first read. It is pickled as `Text`."""

    def __init__(self, value: Callable[[int], str | None], keys: NDArray[Any]) -> None:
        self._value, self._keys = value, keys

    def __len__(self) -> int:
        return len(self._keys)

    @property
    def kind(self) -> str:
        return "text"

    def take(self, rows: Rows) -> Self:
        return type(self)(self._value, self._keys[rows])

    @cached_property
    def codes(self) -> NDArray[np.int32]:  # type: ignore[override]
        return self._made.codes

    @cached_property
    def vocabulary(self) -> tuple[Scalar, ...]:  # type: ignore[override]
        return self._made.vocabulary

    @cached_property
    def _made(self) -> Text:
        keys, places = np.unique(self._keys, return_inverse=True)
        made = pack(list(map(self._value, keys.tolist())))
        return made.take(places) if isinstance(made, Text) else Text.absent(len(self))
