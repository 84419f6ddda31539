"""How functions are compiled with numba. `core/compiled_cache.py` keeps the machine code."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Annotated, Any, TypeVar, cast, get_type_hints

import numba
import numpy as np
from numpy.typing import NDArray

from core.compiled_cache import caching, folder_of

Function = TypeVar("Function", bound=Callable[..., Any])
# An array whose entries have named fields, and one such entry.
Records = NDArray[Any]
Record = Any


def _readable(kind: numba.types.Type, dimensions: int) -> numba.types.Type:
    return numba.types.Array(kind, dimensions, "A", readonly=True)


# The arguments of a `precompiled` function. Each takes an array of any layout, which it may only read.
Vector = Annotated[NDArray[np.float64], _readable(numba.float64, 1)]
Matrix = Annotated[NDArray[np.float64], _readable(numba.float64, 2)]
MaskVector = Annotated[NDArray[np.bool_], _readable(numba.boolean, 1)]
MaskMatrix = Annotated[NDArray[np.bool_], _readable(numba.boolean, 2)]
IndexVector = Annotated[NDArray[np.intp], _readable(numba.intp, 1)]
_SCALARS = {float: numba.float64, int: numba.intp, bool: numba.boolean}

# Dividing by zero gives infinity or NaN, as it does in numpy.
_compiler = partial(numba.njit, error_model="numpy", no_cfunc_wrapper=True)
# The list of each `postponing` block that is open.
_postponed: list[list[Callable[[], None]]] = []
# What `compile_for_gradients` has yet to do.
left_for_gradients: list[Callable[[], None]] = []


def compiled(function: Function) -> Function:
    """Compile a function that Python calls."""
    with caching(folder_of(function)) as is_kept:
        return cast(Function, _compiler(cache=is_kept, _nrt=True)(function))


def precompiled(function: Function) -> Function:
    """Like `compiled`, but at import and only for the annotated types, so that no call ever waits for it."""
    return _for_annotated_types(function, _postponed[-1] if _postponed else None)


def for_gradients(function: Function) -> Function:
    """Like `precompiled`, for code that only the gradient search needs.

    Unless it is on disk, it is left to `compile_for_gradients`, or else to its first call.
    """
    return _for_annotated_types(function, left_for_gradients)


def compile_for_gradients() -> None:
    while left_for_gradients:
        left_for_gradients.pop()()


def _for_annotated_types(function: Function, later: list[Callable[[], None]] | None) -> Function:
    """Compile or load a function now, or add that task to `later` if there is nothing on disk to load."""
    dispatcher, folder, types = _compiler(_nrt=True)(function), folder_of(function), _argument_types(function)

    def compile_it() -> None:
        if not dispatcher.signatures:
            with caching(folder) as is_kept:
                if is_kept:
                    dispatcher.enable_caching()
            dispatcher.compile(types)
            dispatcher.disable_compile()

    def on_first_call(*_: object) -> Callable[..., Any]:
        compile_it()
        return dispatcher.get_overload(types)

    if later is not None and folder and not any(folder.glob(f"*.{function.__name__}-*.nbi")):
        # numba would compile for the types of the call's own arguments, and not keep that code.
        dispatcher._compile_for_args = on_first_call  # type: ignore[attr-defined]
        later.append(compile_it)
    else:
        compile_it()
    return cast(Function, dispatcher)


@contextmanager
def postponing() -> Iterator[list[Callable[[], None]]]:
    """Within the block, `precompiled` only loads what is on disk. The caller must run what the list collects.

    That can first be done in other processes, which leave the code on disk.
    """
    _postponed.append([])
    try:
        yield _postponed[-1]
    finally:
        _postponed.pop()


def elementwise(function: Callable[..., Any]) -> Callable[..., NDArray[Any]]:
    """Compile a function of numbers at import, into one that takes arrays and broadcasts them."""
    with caching(folder_of(function)) as is_kept:
        return np.errstate(all="ignore")(
            numba.vectorize([_argument_types(function)], cache=is_kept)(function).ufunc
        )


def _argument_types(function: Callable[..., Any]) -> tuple[numba.types.Type, ...]:
    hints = get_type_hints(function, include_extras=True)
    return tuple(
        _SCALARS.get(hint) or hint.__metadata__[0] for name, hint in hints.items() if name != "return"
    )


def internal(function: Function) -> Function:
    """Compile a function that only compiled functions call. Calling it from Python crashes the process.

    It cannot create an array, and so counts no references, which would take longer than most of its work.
    """
    return cast(Function, _compiler(no_cpython_wrapper=True, _nrt=False)(function))


def inlined(function: Function) -> Function:
    """Like `internal`, and copied into its callers, which saves passing it a large tuple of arrays."""
    return cast(Function, _compiler(no_cpython_wrapper=True, _nrt=False, forceinline=True)(function))


def vectorized(function: Function) -> Function:
    """Like `internal`, where sums may be taken in any order, which lets one instruction add many terms."""
    return cast(
        Function, _compiler(no_cpython_wrapper=True, _nrt=False, fastmath={"reassoc", "contract"})(function)
    )


def allocating(function: Function) -> Function:
    """Like `internal`, for a function that creates arrays or lists, or gets them from another."""
    return cast(Function, _compiler(no_cpython_wrapper=True, _nrt=True)(function))


_clock_gettime: Any = numba.types.ExternalFunction("clock_gettime", numba.intc(numba.intc, numba.uintp))


@allocating
def now() -> float:
    """Seconds on a monotonic clock, for compiled code, which cannot call `time.monotonic`."""
    parts = np.empty(2, np.int64)
    _clock_gettime(time.CLOCK_MONOTONIC, parts.ctypes.data)
    return parts[0] + parts[1] / 1e9
