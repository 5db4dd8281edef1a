"""Decorators that compile inner loops with Numba.

Compiled loops often index with `np.uint64(i)`. An unsigned index cannot be negative, so Numba
leaves out its test for counting from the end of the array.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _with_numba(function: Function, **options: Any) -> Function:
    try:
        return cast(Function, numba.njit(cache=True, error_model="numpy", **options)(function))
    except RuntimeError:  # no folder can hold the machine code, so each process compiles anew
        return cast(Function, numba.njit(error_model="numpy", **options)(function))


def compiled(function: Function) -> Function:
    """Compile on first use and keep the machine code on disk."""
    return _with_numba(function, nogil=True)


def inlined(function: Function) -> Function:
    """Compile a small helper into its caller, since passing arrays costs more than its work."""
    return _with_numba(function, inline="always")
