"""Score rows with a converted file, through the same binding as any ONNX file."""

import numpy as np
import onnx
import pandas as pd
import pytest

from core.errors import InputError
from core.features.schema import Schema
from core.models.formats import read
from core.models.onnx.graph import read_model
from core.models.onnx.inputs import bind
from core.models.onnx.session import Session


def number(name, **more):
    return {"name": name, "min": -5, "max": 5, "nullable": True, **more}


def category(name, values, **more):
    return {"name": name, "kind": "category", "values": values, "nullable": True, **more}


def convert(content, format, features):
    return read(content, format).to_onnx(Schema.from_json(features))


def scores(content, format, features, rows):
    """`rows` is a data frame or a list of dicts. The result has a column per class, or one of points."""
    schema = Schema.from_json(features)
    proto = read_model(convert(content, format, features))
    onnx.checker.check_model(proto)
    rows = rows.to_dict("records") if isinstance(rows, pd.DataFrame) else rows
    points = np.array([[position(f, row.get(f.name)) for f in schema.features] for row in rows], float)
    return Session(proto, bind(proto.graph, schema)).table(points)


def position(feature, value):
    return np.nan if pd.isna(value) else feature.position(value) if feature.has_levels else value


def around(thresholds):
    """Each threshold, with its neighbours in float64 and float32 and the points where float32 rounds."""
    exact = np.array([t for t in thresholds if abs(t) < 1e30], float)
    single = exact.astype(np.float32)
    beside = [np.nextafter(single, np.float32(side)).astype(float) for side in (-np.inf, np.inf)]
    centres = np.concatenate([exact, single, *beside, *((single + other) / 2 for other in beside)])
    return np.unique([centres, np.nextafter(centres, -np.inf), np.nextafter(centres, np.inf)])


def refusal(content, format, features=None):
    """The error for a file, as `field: message`."""
    with pytest.raises(InputError) as caught:
        convert(content, format, features) if features else read(content, format)
    return str(caught.value)


HOMES = ["rent", "own", "free", "with parents", "other"]
REGIONS = [f"r{index}" for index in range(70)]
FEATURES = [
    category("region", REGIONS[::-1]),
    number("debt"),
    category("home", HOMES),
    number("net income"),
    category("term", [36, 12, 24]),
]


def applicants(count=600, classes=2, seed=0):
    """Synthetic applicants with gaps in every column but debt, and their labels."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "net income": random.normal(size=count).round(2),
            "home": pd.Categorical(random.choice(HOMES, count)),
            "debt": random.normal(size=count) * (random.random(count) < 0.7),
            "term": pd.Categorical(random.choice([12, 24, 36], count)),
            "region": pd.Categorical(random.choice(REGIONS, count), REGIONS),
        }
    )
    signal = frame["net income"] - frame.debt + 2 * (frame.debt == 0) + random.normal(size=count)
    for name in ("home", "term", "region"):
        signal += random.normal(size=70)[frame[name].cat.codes]
    for name in ("net income", "home", "region"):
        gaps = random.random(count) < 0.1
        frame.loc[gaps, name] = np.nan
        signal += gaps * random.normal()
    return frame, np.asarray(pd.qcut(signal, classes, labels=False))


def with_edge_rows(frame, thresholds):
    """The rows, and copies of them with a column on or beside each of its thresholds, or missing."""
    parts = [frame]
    for name, own in thresholds.items():
        values = np.append(around([*own, 0.0]), [np.nan] * 20)
        parts.append(frame.sample(len(values), replace=True, random_state=0).assign(**{name: values}))
    return pd.concat(parts, ignore_index=True)
