"""The decorator for inner loops."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile on first use and keep the machine code on disk."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """For helpers of inner loops, where passing arrays would cost more than the work."""
    return cast(Function, numba.njit(cache=True, inline="always", error_model="numpy")(function))
