import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.storage"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

# The libraries make millions of objects and little garbage, so the collector would walk them to no purpose.
gc.set_threshold(100_000)


def pytest_collection_finish():
    gc.freeze()


def folder_from(variable):
    if not Path(os.environ.get(variable) or "absent").is_dir():
        pytest.skip(f"{variable} names no folder")
    return Path(os.environ[variable])


@pytest.fixture(scope="session")
def data_folder():
    """The public data sets, as heloc.csv, adult.csv and so on."""
    return folder_from("TREX_TEST_DATA")


@pytest.fixture(scope="session")
def reference_folder():
    """The reference networks, as NAME/model.onnx, model.json and applicants.csv."""
    return folder_from("TREX_TEST_REFERENCE")
