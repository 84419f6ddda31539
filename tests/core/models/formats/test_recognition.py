"""Files of the wrong format, and damaged ones."""

import io
import json
import pickle
import random
import struct
import subprocess
import sys
from contextlib import suppress

import joblib
import pytest

from core.errors import InputError
from core.features.schema import Schema
from core.models.formats import check_format, format_of, read
from tests.core.models.formats import lightgbm_files, pmml_files, points_files, xgboost_files
from tests.core.models.formats.scoring import FEATURES, applicants, convert, refusal

FORMATS = ["xgboost", "lightgbm", "pmml", "points"]


@pytest.fixture(scope="module")
def boosters():
    frame, labels = applicants(200)
    xgboost = xgboost_files.fit(frame, labels, n_estimators=2, max_depth=2).get_booster()
    return xgboost, lightgbm_files.train(frame, labels, num_leaves=3)


@pytest.fixture(scope="module")
def files(boosters):
    """Each file with its format and features."""
    return [
        (bytes(boosters[0].save_raw("json")), "xgboost", FEATURES),
        (bytes(boosters[0].save_raw("ubj")), "xgboost", FEATURES),
        (boosters[1].model_to_string(2).encode(), "lightgbm", FEATURES),
        (pmml_files.scorecard(pmml_files.BINS, pmml_files.BY_HOME), "pmml", pmml_files.FEATURES),
        (
            pmml_files.regression("logit", pmml_files.LINEAR, "", x=pmml_files.RANGE),
            "pmml",
            pmml_files.FEATURES,
        ),
        (points_files.CARD.encode(), "points", points_files.FEATURES),
    ]


def test_the_suffix_gives_the_format_without_heavy_imports():
    names = ["a/m.JSON", "m.ubj", "m.txt", "m.pmml", "m.xml", "m.v2.csv", "m.onnx", "model"]
    assert list(map(format_of, names)) == ["xgboost", *FORMATS[:3], *FORMATS[2:], "onnx", "onnx"]
    code = (
        "import sys, core.models.formats; sys.exit(bool({'torch', 'onnx', 'onnxruntime'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_file_of_another_format_says_what_it_looks_like(files):
    graph = convert(*files[-1])
    check_format(graph, "onnx")
    for content, own in [*(file[:2] for file in files), (graph, "onnx")]:
        for stated in {*FORMATS, "onnx"} - {own}:
            with pytest.raises(InputError, match=f"Set format to '{own}'"):
                check_format(content, stated)


@pytest.mark.parametrize("format", FORMATS)
def test_pickles_and_dumps_are_refused_with_the_line_that_saves_the_model(boosters, format):
    mistakes = [pickle.dumps(booster, protocol) for booster in boosters for protocol in (0, 2, 5)]
    for compress in (0, 3, "gzip", "bz2", "xz", "lzma"):
        joblib.dump(boosters[0], buffer := io.BytesIO(), compress=compress)
        mistakes.append(buffer.getvalue())
    for content in mistakes:
        error = refusal(content, format)
        assert (
            "pickle" in error and 'save_model("model.json")' in error and 'save_model("model.txt")' in error
        )
    dumps = [json.dumps(boosters[1].dump_model()), f"[{boosters[0].get_dump(dump_format='json')[0]}]"]
    assert all("dump_model" in refusal(dump.encode(), format) for dump in dumps)
    assert "only settings" in refusal(boosters[0].save_config().encode(), "xgboost")


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"[" * 100_000,
        b"{i\x01a" + b"[" * 100_000,
        b"{i\x01a[$Z#L" + struct.pack(">q", 2**60),
        b"{i\x01a[$d#L" + struct.pack(">q", 2**60),
        b"{i\x01a[#L" + struct.pack(">q", 2**60),
        b"{i\xff",
    ],
    ids=range(7),
)
def test_counts_and_nesting_past_the_file_are_refused(content):
    assert refusal(content, "xgboost").startswith("file_id: ")


def test_a_damaged_file_converts_or_raises_an_input_error(files):
    draw, refused = random.Random(0), 0
    for content, format, features in files:
        for _ in range(150):
            at = draw.randrange(len(content))
            patch = draw.choice([b"", b"-1", b"99999999999", b"1e999", b"nan", b"0", draw.randbytes(1)])
            refused += 1
            with suppress(InputError):
                parsed = read(content[:at] + patch + content[at + draw.choice([1, 1, 4]) :], format)
                parsed.to_onnx(Schema.from_json(features))
                parsed.draft_features()
                refused -= 1
    assert 100 < refused < 800
