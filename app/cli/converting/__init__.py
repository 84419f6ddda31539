"""Convert scikit-learn models and MLflow folders on the user's machine, since the service never loads them.

The modules of this package import the libraries of the extra `convert`, so they are imported only on need.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

from app.cli.converting.result import Converted
from app.cli.output import CommandFailed

Trust = Annotated[
    list[str] | None, Option(help="A type in a skops file that you trust. Repeat it for several.")
]
AllowPickle = Annotated[
    bool, Option("--allow-pickle", help="Load a pickled model on this machine. A pickle can run any code.")
]
MLFLOW_FILE = "MLmodel"
PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib")
EXTRA = ("onnxmltools", "pandas", "skl2onnx", "skops", "yaml")


def needs_converting(path: Path) -> bool:
    """Return whether a path is an MLflow folder, a skops file or a pickle."""
    return (path / MLFLOW_FILE).is_file() or path.suffix.lower() in (".skops", *PICKLE_SUFFIXES)


@contextmanager
def converted(path: Path, trust: Collection[str] | None, allow_pickle: bool) -> Iterator[Converted]:
    """Yield a file that the service reads, which is `path` itself unless that needs converting."""
    if not needs_converting(path):
        if path.is_dir():
            raise CommandFailed(f"{path} has no file {MLFLOW_FILE}, so it is not an MLflow model's folder.")
        yield Converted(path)
        return
    with TemporaryDirectory() as folder:
        try:
            from app.cli.converting.loading import convert

            result = convert(path, Path(folder), trust or (), allow_pickle)
        except ModuleNotFoundError as error:
            if (name := (error.name or "").partition(".")[0]) in EXTRA:
                raise CommandFailed(f"To convert {path}, run: pip install 'entropic-trex[convert]'") from None
            raise CommandFailed(f"{path} needs the Python package {name}. Install it here.") from None
        yield result
