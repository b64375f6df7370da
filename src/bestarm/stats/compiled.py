"""The decorator for kernels. Importing this module imports numba, so do it late."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function, **options: Any) -> Function:
    """Compile on first use, release the GIL, and cache wherever numba can write."""
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # a read-only install whose user has no cache folder either
        return cast(Function, numba.njit(**options)(function))


def inline(function: Function) -> Function:
    """As `kernel`, for a helper that must melt into its caller's loop."""
    return kernel(function, forceinline=True)
