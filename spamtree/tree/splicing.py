"""A way to compile the large pieces of the trees' kernels."""

from typing import cast

import numba

from spamtree.compiling import Function


def spliced(function: Function) -> Function:
    """Paste a piece into its only caller before compiling.

    numba optimises a callee again at every level above it, so each level that goes shortens the first fit.
    """
    return cast(Function, numba.njit(inline="always")(function))
