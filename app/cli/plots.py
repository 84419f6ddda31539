"""The plots of a calibration and of a backtest. They need matplotlib, which is optional."""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from app.cli.arguments import check_output
from app.cli.output import CommandFailed, say

SUFFIXES = (".png", ".svg", ".pdf")

Plot = Annotated[Path | None, Option(dir_okay=False, help="Save a plot as .png, .svg or .pdf.")]


def check_plot(path: Path) -> None:
    """Refuse a plot that could not be saved, before its job is started."""
    if path.suffix.lower() not in SUFFIXES:
        raise CommandFailed(f"The plot's name must end in one of: {', '.join(SUFFIXES)}.")
    if not find_spec("matplotlib"):
        raise CommandFailed("A plot needs matplotlib: pip install matplotlib.")
    check_output(path)


def plot_calibration(points: Sequence[Mapping[str, float]], model_id: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4), layout="constrained")
    figure.suptitle(f"Calibration of {model_id}")
    by_tau, by_cost = figure.subplots(1, 2, sharey=True)
    for axes, across in ((by_tau, "tau"), (by_cost, "cost")):
        for name, label, style in (
            ("validity", "Validity", "o-"),
            ("validity_lower_bound", "Can promise", ".--"),
            ("robust_share", "Robust answers", ":"),
        ):
            axes.plot([p[across] for p in points], [100 * p[name] for p in points], style, label=label)
        axes.grid(alpha=0.3)
    by_tau.set(xlabel="τ", xscale="log", ylabel="Percent")
    by_tau.invert_xaxis()
    by_cost.set(xlabel="Mean cost")
    by_cost.legend()
    figure.savefig(path, dpi=150)
    say(f"The plot is in {path}.")


def plot_backtest(replays: Sequence[Mapping[str, Any]], model_id: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for name, label, style in (
        ("promised", "Promised", "s--"),
        ("kept", "Kept by the later model", "o-"),
        ("kept_at_old_cutoff", "Kept at the old cutoff", ".:"),
    ):
        axes.plot(
            [each["date"] for each in replays], [100 * each[name] for each in replays], style, label=label
        )
    axes.set(title=f"Backtest of {model_id}", xlabel="Date of the promise", ylabel="Percent of the advice")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=150)
    say(f"The plot is in {path}.")
