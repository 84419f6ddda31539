"""What a search or a proof can know of a model's trees."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from core.arrays import Array, Indices
from core.features.schema import Schema
from core.models.onnx.cuts import find_cuts, influence
from core.models.onnx.graph import attribute
from core.models.onnx.scores import Scores
from core.models.trees.ensemble import Ensemble
from core.models.trees.flat_trees import Bins, FlatTrees, bin_positions, flatten
from core.models.trees.leaves import Leaves, Nodes

# How far the leaves' probability may lie from onnxruntime's, which sums in float32.
AGREEMENT = 2e-5
# Values of the attributes aggregate_function and post_transform. TreeEnsemble gives them as numbers.
ADDITIVE = (b"AVERAGE", b"SUM", 0, 1)
SQUASHING = (b"SOFTMAX", b"LOGISTIC", 1, 2)


@dataclass(frozen=True)
class Trees:
    # By numeric feature, `[n, 2]` in order: the last position before each threshold, and the first after it.
    cuts: dict[int, Array]
    # Where the model is one ensemble, and its leaves reproduce its scores.
    leaves: Leaves | None
    # Where the model has `leaves` and none of their columns mixes features: each column's feature, or −1.
    owners: Indices | None
    # Where the trees' leaves add up to the score, and each of their columns follows a single feature.
    flat: FlatTrees | None


class Link(NamedTuple):
    """The total is `bias` plus each operator's outputs times its `factors`. See `FlatTrees`."""

    factors: list[Array]
    bias: float
    is_logit: bool


def read_trees(scores: Scores, schema: Schema) -> Trees:
    try:
        with np.errstate(all="ignore"):
            return _read(scores, schema)
    except Exception:  # Trees that cannot be read can still be searched by running them.
        return Trees({}, None, None, None)


def _read(scores: Scores, schema: Schema) -> Trees:
    session, examples = scores.session, _examples(schema)
    base = examples[np.isfinite(scores.probability(examples))][0]
    nodes = [node for node in session.proto.graph.node if node.op_type.startswith("TreeEnsemble")]
    ensembles = [Ensemble(node, session, base) for node in nodes]
    found: dict[int, list[Array]] = {}
    owners, is_separate = [], True
    for ensemble in ensembles:
        follows = influence(ensemble, schema, base)
        is_mixed = follows.sum(0) > 1
        for column in np.flatnonzero((follows & ~is_mixed).any(1) & ~schema.has_levels).tolist():
            own = np.flatnonzero(follows[column] & ~is_mixed)
            found.setdefault(column, []).append(find_cuts(ensemble, schema, base, column, own))
        owners.append(np.where(follows.any(0), follows.argmax(0), -1))
        is_separate &= not is_mixed.any()
    cuts = {column: np.unique(np.concatenate(parts), axis=0) for column, parts in found.items()}
    bins = Bins.at(
        [
            np.arange(1.0, len(feature.values)) if column not in cuts else cuts[column][:, 1]
            for column, feature in enumerate(schema.features)
        ]
    )
    examples = np.concatenate([examples, _examples_of_bins(bins, schema)])
    probabilities = scores.probability(examples)
    is_additive = all(attribute(node, "aggregate_function", 1) in ADDITIVE for node in nodes)
    link = _fit_link(ensembles, examples, probabilities, _is_squashed(scores)) if is_additive else None
    if link is None:
        return Trees(cuts, None, None, None)
    flat = _flat_trees(ensembles, owners, link, bins, schema, base) if is_separate else None
    if flat and not np.allclose(flat.probability(examples), probabilities, 0, AGREEMENT, equal_nan=True):
        flat = None
    leaves = _leaves(ensembles, link)
    return Trees(cuts, leaves, owners[0] if leaves and is_separate else None, flat)


def _examples(schema: Schema) -> Array:
    """Points across the ranges and near their low ends, the last of them with missing values."""
    points, random = schema.examples(192, seed=2), np.random.default_rng(0)
    numbers = ~schema.has_levels & ~schema.is_derived
    low, shares = schema.low[numbers], random.random((128, numbers.sum())) ** 6
    points[64:, numbers] = low + (points[64:, numbers] - low) * shares
    points[160:][(random.random((32, len(schema))) < 0.3) & [f.nullable for f in schema.features]] = np.nan
    return points


def _examples_of_bins(bins: Bins, schema: Schema) -> Array:
    """Points on the thresholds, where the training data lay, and at every level."""
    random, count = np.random.default_rng(0), max(128, *(len(f.values) + 1 for f in schema.features))
    positions = (random.permutation(bin_positions(bins, schema, column)) for column in range(len(schema)))
    points = np.stack([random.permutation(np.resize(own, count)) for own in positions], axis=1)
    return np.where([feature.kind == "integer" for feature in schema.features], np.ceil(points), points)


def _fit_link(ensembles: list[Ensemble], examples: Array, scores: Array, is_squashed: bool) -> Link | None:
    """Exporters differ in sign, base value, averaging and the last step, so a fit is made and checked."""
    parts = [Nodes(ensemble).sums(examples[np.isfinite(scores)]) for ensemble in ensembles]
    scores, terms = scores[np.isfinite(scores)], np.column_stack([*parts, np.ones(len(parts[0]))])
    if len(np.unique(scores)) < 2 or not np.isfinite(terms).all():
        return None
    for ensemble, sums in zip(ensembles, parts, strict=True):
        weights = ensemble.nodes.weights[ensemble.is_leaf]
        if _directions(sums) < _directions(weights[np.isfinite(weights).all(1)]):
            return None
    # A sigmoid fits any two scores, and loses digits near 0 and 1.
    inner = (scores > 1e-4) & (scores < 1 - 1e-4)
    readings = [(False, np.ones(len(scores)), scores), (True, scores * (1 - scores) * inner, logit(scores))]
    for is_logit, trust, totals in readings[::-1] if is_squashed else readings:
        targets = np.nan_to_num(totals, posinf=0, neginf=0) * trust
        fit = np.linalg.lstsq(terms * trust[:, None], targets, rcond=1e-7)[0]
        fitted = expit(terms @ fit) if is_logit else terms @ fit
        is_determined = is_logit == is_squashed or len(np.unique(scores.round(2))) > 2 * len(fit)
        if is_determined and np.abs(fitted - scores).max() <= AGREEMENT:
            *factors, bias = np.split(fit, np.cumsum([sums.shape[1] for sums in parts]))
            return Link(factors, float(bias[0]), is_logit)
    return None


def _directions(table: Array) -> int:
    """In how many independent directions the rows differ."""
    return int(np.linalg.matrix_rank(table - table.mean(0), rtol=1e-5))


def _leaves(ensembles: list[Ensemble], link: Link) -> Leaves | None:
    nodes = Nodes(ensembles[0])
    if len(ensembles) > 1 or np.isnan(nodes.weights).any() or not (paths := nodes.paths()):
        return None
    return Leaves(nodes, paths, link.factors[0], link.bias, link.is_logit)


def _flat_trees(
    ensembles: list[Ensemble], owners: list[Indices], link: Link, bins: Bins, schema: Schema, base: Array
) -> FlatTrees:
    tables, values, roots, count = [], [], [], 0
    for ensemble, own, factors in zip(ensembles, owners, link.factors, strict=True):
        # A column that follows no feature is the same in every bin of any feature.
        table = flatten(ensemble, own.clip(min=0), bins, schema, base)
        table[3:] += count
        tables.append(table)
        values.append(np.pad(ensemble.nodes.weights @ factors, (0, table.shape[1] - len(ensemble.is_leaf))))
        roots.append(ensemble.nodes.roots + count)
        count += table.shape[1]
    feature, first, last, inside, outside = np.hstack(tables)
    value, all_roots = np.concatenate(values), np.concatenate(roots)
    return FlatTrees(bins, feature, first, last, inside, outside, value, all_roots, link.bias, link.is_logit)


def _is_squashed(scores: Scores) -> bool:
    """Whether a sigmoid or a softmax turns the trees' sum into the probability."""
    return (
        scores.link != "identity"
        or bool(scores.decision.points)
        or any(
            node.op_type in ("Sigmoid", "Softmax") or attribute(node, "post_transform") in SQUASHING
            for node in scores.session.proto.graph.node
        )
    )
