"""Where compiled code is kept. Root can write anywhere, so the tests patch `os.access`."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from core import compiled_cache
from core.problem import grid

FILES = {
    "rates.py": "RATE = 2.0\n",
    "fees.py": "from core.compiling import internal\n@internal\ndef fee():\n    return 1.0\n",
    "search.py": "from core.compiling import compiled\nfrom fees import fee\nfrom rates import RATE\n"
    "@compiled\ndef price(amount):\n    return amount * RATE + fee()\n",
}
PROGRAM = """
import pathlib, core.compiled_cache
core.compiled_cache.PACKAGE_CACHE = pathlib.Path("cache").absolute()
from search import price
print(price(10.0), "loaded" if price.stats.cache_hits else "compiled")
"""


def start(folder, program=PROGRAM):
    program = f"import sys; sys.path += ['.', {str(Path(compiled_cache.__file__).parents[1])!r}]{program}"
    return subprocess.check_output([sys.executable, "-B", "-c", program], cwd=folder, text=True).strip()


def test_code_is_compiled_again_only_when_something_built_into_it_changes(tmp_path):
    (first := tmp_path / "first").mkdir()
    for name, text in FILES.items():
        (first / name).write_text(text)
    assert start(first) == "21.0 compiled"
    moved = first.rename(tmp_path / "moved")
    (moved / "rates.py").write_text("RATE = 2.0\nUNUSED = 5\n")
    assert start(moved) == "21.0 loaded"
    (moved / "rates.py").write_text("RATE = 3.0\n")
    assert start(moved) == "31.0 compiled"
    (moved / "fees.py").write_text(FILES["fees.py"].replace("1.0", "4.0"))
    assert start(moved) == "34.0 compiled"


@pytest.fixture
def read_only(tmp_path, monkeypatch):
    """The folder of a module in a package that holds its code and cannot be written."""
    package = tmp_path / "package"
    monkeypatch.setattr(compiled_cache, "PACKAGE_CACHE", package)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "data"))
    own = compiled_cache.cache_folder(grid)
    (own / "grid.nbc").write_text("code")
    monkeypatch.setattr(
        compiled_cache.os, "access", lambda path, _: path.is_dir() and not path.is_relative_to(package)
    )
    return own


def test_a_read_only_package_is_copied_to_the_data_folder(read_only, tmp_path):
    folder = compiled_cache.cache_folder(grid)
    assert list((tmp_path / "data").iterdir()) == [folder]
    assert (folder / "grid.nbc").read_text() == "code"


def test_a_process_that_starts_during_the_copy_sees_no_half_written_file(read_only, monkeypatch):
    seen, copy = [], shutil.copyfile

    def interrupted(source, target):
        target.write_text("co")
        monkeypatch.setattr(shutil, "copyfile", copy)
        seen.append((compiled_cache.cache_folder(grid) / "grid.nbc").read_text())

    monkeypatch.setattr(shutil, "copyfile", interrupted)
    folder = compiled_cache.cache_folder(grid)
    assert seen == ["code"] and (folder / "grid.nbc").read_text() == "code"


def test_nothing_is_kept_where_nothing_can_be_written(read_only, tmp_path):
    (tmp_path / "data").touch()
    assert compiled_cache.cache_folder(grid) is None


LEFT_TO_COMPILE = """
import gc, pathlib, sys
imported = set(sys.modules)
for path in pathlib.Path("core").rglob("*.py"):
    if "from core.compiling import" in path.read_text():
        name = ".".join(path.with_suffix("").parts)
        if name not in imported:
            print(name)
kept = [each for each in gc.get_objects() if type(each).__name__ == "CPUDispatcher" and each.stats.cache_path]
# Outside of tests, only compiled code calls lowest_total, and has it built in.
print(len(kept) > 10, [f.__name__ for f in kept if not f.signatures and f.__name__ != "lowest_total"])
"""


def test_the_image_compiles_every_function_when_it_is_built():
    root = Path(compiled_cache.__file__).parents[1]
    (step,) = re.findall(r'RUN .*python -c "(.*)"', (root / "Dockerfile").read_text())
    printed = subprocess.check_output([sys.executable, "-c", step + LEFT_TO_COMPILE], cwd=root, text=True)
    assert printed == "True []\n"


def test_torch_compiles_no_kernels_of_its_own():
    program = "import core, torch._native.common_utils as native; print(native.check_native_jit_disabled())"
    variables = {name: value for name, value in os.environ.items() if name != "TORCH_DISABLE_NATIVE_JIT"}
    assert subprocess.check_output([sys.executable, "-c", program], env=variables, text=True) == "True\n"


PRICES = """
from core.compiling import precompiled
@precompiled
def double(amount: float) -> float:
    return amount * 2
@precompiled
def half(amount: float) -> float:
    return amount / 2
"""
POSTPONED = """
import pathlib, core.compiled_cache
core.compiled_cache.PACKAGE_CACHE = pathlib.Path("cache").absolute()
from app.pool.compilers import compile_in_children
from core.compiling import postponing
with postponing() as tasks:
    from prices import double, half
compile_in_children([lambda: 1 / 0, *tasks] if tasks else [], 2)
for task in tasks:
    task()
print(len(tasks), double(2), half(2), [len(each.stats.cache_misses) for each in (double, half)])
"""


def test_children_compile_what_is_not_on_disk_even_if_one_of_them_fails(tmp_path):
    (tmp_path / "prices.py").write_text(PRICES)
    assert [start(tmp_path, POSTPONED) for _ in range(2)] == ["2 4.0 1.0 [0, 0]", "0 4.0 1.0 [0, 0]"]


LEFT = """
import pathlib, core.compiled_cache
core.compiled_cache.PACKAGE_CACHE = pathlib.Path("cache").absolute()
from core.compiling import compile_for_gradients
from prices import double, half
print([len(each.signatures) for each in (double, half)], double(2), double(2.5), end=" ")
compile_for_gradients()
print([len(each.signatures) for each in (double, half)])
"""


def test_code_for_gradients_is_compiled_when_it_is_needed_and_then_kept(tmp_path):
    (tmp_path / "prices.py").write_text(PRICES.replace("precompiled", "for_gradients"))
    assert [start(tmp_path, LEFT) for _ in range(2)] == ["[0, 0] 4.0 5.0 [1, 1]", "[1, 1] 4.0 5.0 [1, 1]"]
