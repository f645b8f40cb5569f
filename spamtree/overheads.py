"""Ways round numba's overheads in kernels that pass many arrays through many small pieces."""

import gc
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import cgutils, event, types
from numba.extending import intrinsic

from spamtree.compiling import Function, inlined

Value = TypeVar("Value")

widened = cast(Callable[[int], int], np.int64)
"""Makes a literal or a short integer an int64, for which the pieces that take it are compiled already."""


def spliced(function: Function) -> Function:
    """Paste a piece into its only caller before compiling.

    numba optimises a callee again at every level above it, so each level that goes shortens the first fit.
    """
    return cast(Function, numba.njit(inline="always")(function))


def called(function: Function) -> Function:
    """Compile a long piece that stays a call, since each inlined copy would be optimised anew."""
    piece = inlined(function)
    cast(Any, piece).targetoptions["forceinline"] = False
    return piece


def _without_owners(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        parts = zip(cast(Any, kind).types, cgutils.unpack_tuple(builder, value), strict=True)
        return context.make_tuple(builder, kind, [_without_owners(context, builder, *part) for part in parts])
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, value)
        array.meminfo = cgutils.get_null_value(array.meminfo.type)
        return array._getvalue()
    return value


def _uncounted(typing_context: Any, kind: Any) -> Any:
    return kind(kind), lambda context, builder, _, values: _without_owners(context, builder, kind, values[0])


uncounted: Callable[[Value], Value] = cast(Any, intrinsic(_uncounted))
"""In a kernel, the same arrays or tuples of them, with no reference counts.

Each time that a piece takes a tuple, numba counts a reference to every array in it with an atomic operation,
which on small cells costs more than the arithmetic. Use this only on arguments that come from Python, which
keeps them alive, and return no view of them.
"""


class _CollectorPause(event.Listener):
    """Holds off Python's garbage collector while one of our kernels compiles: a sixth of that time."""

    _paused_for: object = None

    def on_start(self, event: Any) -> None:
        kernel = event.data["dispatcher"]
        if gc.isenabled() and str(kernel.py_func.__module__).startswith(f"{__package__}."):
            gc.disable()
            self._paused_for = kernel

    def on_end(self, event: Any) -> None:
        if event.data["dispatcher"] is self._paused_for:
            self._paused_for = None
            gc.enable()


event.register("numba:compile", _CollectorPause())
