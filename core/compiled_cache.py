"""Keep numba's machine code on disk, so that only the first start has to compile.

numba notices a change in a function's own file. It does not notice one in a function or a constant from
another file, although it builds both into the machine code. So each module's code is kept in a folder that
is named after all three, and a change to any of them leads to a new, empty folder.
"""

import hashlib
import inspect
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import is_dataclass
from numbers import Number
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import patch

import numba
import numpy as np
from numba.core.caching import UserProvidedCacheLocator
from numba.core.dispatcher import Dispatcher

PACKAGE_CACHE = Path(__file__).parent / "__pycache__"


def folder_of(function: Callable[..., Any]) -> Path | None:
    """Return the folder of a function that is being decorated."""
    return cache_folder(sys.modules[function.__module__])


@contextmanager
def caching(folder: Path | None) -> Iterator[bool]:
    """Point numba to a function's folder while it is decorated, and say whether there is such a folder."""
    locator = f"{__name__}.{FolderLocator.__name__}"
    with patch.multiple(numba.config, CACHE_DIR=str(folder), CACHE_LOCATOR_CLASSES=locator):
        yield folder is not None


class FolderLocator(UserProvidedCacheLocator):
    """Tells numba to use `CACHE_DIR` itself, so that the code is still found after the package has moved."""

    @classmethod
    def get_suitable_cache_subpath(cls, py_file: str) -> str:
        return ""


def cache_folder(module: ModuleType) -> Path | None:
    """Return the module's folder in the package or, where that is read-only, a copy in `NUMBA_CACHE_DIR`.

    It is None where neither can be written, and every process then compiles anew.
    """
    own = PACKAGE_CACHE / f"{module.__name__}-{digest(module)}"
    if _is_writable(own):
        return own
    other = Path(os.environ.get("NUMBA_CACHE_DIR") or "~/.cache/numba").expanduser() / own.name
    if own.is_dir() and not other.exists() and _is_writable(other.parent):
        # The copy gets its name only when it is whole. Where processes start together, the first one wins.
        with suppress(OSError), tempfile.TemporaryDirectory(dir=other.parent) as scratch:
            (copy := Path(scratch, own.name)).mkdir()
            for file in own.iterdir():
                shutil.copyfile(file, copy / file.name)
            copy.rename(other)
    return other if _is_writable(other) else None


def digest(module: ModuleType) -> str:
    """Return a hash of the source and the constants of the module, and of all compiled code that it uses."""
    hashed, modules = hashlib.sha256(), [module]
    for each in modules:
        hashed.update(Path(inspect.getfile(each)).read_bytes())
        for name, value in vars(each).items():
            if name.startswith("__"):
                continue
            hashed.update(_as_constant(value))
            if (used := _compiled_module(value)) and used not in modules:
                modules.append(used)
    return hashed.hexdigest()[:16]


def _as_constant(value: object) -> bytes:
    """Return what compiled code can read of a module's global, which is nothing for most kinds of object."""
    if isinstance(value, np.ndarray):
        return value.tobytes()
    if isinstance(value, type):
        return repr(value._fields).encode() if hasattr(value, "_fields") else b""
    is_data = isinstance(value, Number | str | tuple | np.dtype) or is_dataclass(value)
    return repr(value).encode() if is_data else b""


def _compiled_module(value: object) -> ModuleType | None:
    """Return the module that defines a compiled function, or the value itself if it is a module of `core`.

    The decorators of `core.compiling` count too, since they hold the compiler's options.
    """
    if isinstance(value, ModuleType):
        return value if value.__name__.startswith("core.") else None
    is_compiled = isinstance(value, Dispatcher)
    if is_compiled or (inspect.isfunction(value) and value.__module__ == "core.compiling"):
        return sys.modules[value.__module__]
    return None


def _is_writable(folder: Path) -> bool:
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return os.access(folder, os.W_OK)
