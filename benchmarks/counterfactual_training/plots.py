"""Accuracy under attack, and the counterfactuals of the synthetic sets."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.counterfactual_training.data import Data
from benchmarks.counterfactual_training.experiment import Experiment, Results
from benchmarks.counterfactual_training.measures import RADII
from benchmarks.counterfactual_training.networks import baseline, published_recipe, trained
from benchmarks.counterfactual_training.report import values
from core.training.generator import find
from core.training.network import Stack
from core.training.recipe import Search
from core.training.recourse import PLAUSIBILITY_THRESHOLD, STEPS

DPI = 80


def robustness(sets: Mapping[str, Results], path: Path) -> None:
    """Lines are FGSM and crosses are PGD. A band spans the seeds."""
    figure = Figure((2.3 * len(sets), 2.7), layout="constrained")
    row = figure.subplots(1, len(sets), sharey=True, squeeze=False)[0]
    names = ["accuracy", *(f"FGSM {radius}" for radius in RADII[1:])]
    for axes, (title, results) in zip(row, sets.items(), strict=True):
        for kind, measured in results.items():
            curves = np.array([values(measured, name) for name in names])
            (line,) = axes.plot(RADII, curves.mean(1), label=kind)
            axes.fill_between(RADII, curves.min(1), curves.max(1), color=line.get_color(), alpha=0.2, lw=0)
            axes.plot(RADII[-1], values(measured, "PGD").mean(), "x", color=line.get_color())
        axes.set(title=title, xlabel="ε", ylim=(0, 1))
    row[0].set_ylabel("Accuracy")
    fullest = max(row, key=lambda axes: len(axes.lines))
    figure.legend(*fullest.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=DPI)


def counterfactuals(experiments: Sequence[Experiment], path: Path) -> None:
    """The first seed's networks, and where searches from class 0 end."""
    figure = Figure((2.4 * len(experiments), 4.6), layout="constrained")
    columns = figure.subplots(2, len(experiments), squeeze=False).T
    for column, experiment in zip(columns, experiments, strict=True):
        data = experiment.data
        recipe = published_recipe(data.name)
        for axes, (kind, own) in zip(column, {"BL": baseline(recipe), "CT": recipe}.items(), strict=True):
            _draw_searches(axes, data, trained(data, own, experiment.seeds, experiment.cache)[0])
            axes.set(title=f"{data.name}, {kind}", xticks=[], yticks=[])
    figure.savefig(path, dpi=DPI)


def _draw_searches(axes: Axes, data: Data, network: Stack) -> None:
    inputs, labels = data.part("test")
    rows = torch.from_numpy(np.flatnonzero(labels == 0)[:40])
    limits = data.limits("test", data.one_hot).of(rows)
    search = Search(steps=STEPS, threshold=PLAUSIBILITY_THRESHOLD, distance_weight=0, energy_weight=1)
    ends = find(network, torch.from_numpy(inputs)[rows], torch.eye(2)[[1] * len(rows)], limits, search).points
    grid = np.meshgrid(*np.linspace(limits.low, limits.high, 150, dtype=np.float32).T)
    margins = network.logits(torch.from_numpy(np.stack(grid, -1).reshape(-1, 2)))[0].diff(dim=0)
    axes.contour(*grid, margins.reshape(150, 150), levels=[0], colors="gray", linewidths=1)
    axes.scatter(*inputs.T, c=np.where(labels, "lightskyblue", "navajowhite"), s=4, lw=0)
    axes.scatter(*ends.T, c="black", s=8, lw=0)
