"""The report of a cross-validation."""

from importlib.metadata import version
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from rtdecode.evaluation import Evaluation
from rtdecode.evaluation.playback import STAGES
from rtdecode.report.brain import MOST_CATEGORIES, weights_figure
from rtdecode.report.page import (
    BLUE,
    PALETTE,
    figure_style,
    inline_image,
    render_page,
    shortened,
    write_page,
)

MOST_NAMED, MOST_COUNTED = 30, 12
PROGRESS_BINS = 8


@figure_style()
def write_evaluation_report(result: Evaluation, path: str | Path) -> None:
    weights = result.category_weights
    figures = {
        "confusion": _confusion(result),
        "sources": _sources(result.sources) if result.sources else None,
        "progress": _progress(result),
        "weights": None
        if weights is None
        else weights_figure(result.space, weights, result.categories),
    }
    page = render_page(
        "evaluation.html",
        title="Cross-validation report",
        result=result,
        stages=STAGES,
        most_maps=MOST_CATEGORIES,
        figures={name: figure and inline_image(figure) for name, figure in figures.items()},
        software=version("rtdecode"),
    )
    write_page(path, page)


def _confusion(result: Evaluation) -> Figure:
    counts, n = result.confusion(), len(result.categories)
    shares = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
    side = min(3.0 + 0.2 * n, 8.0)
    figure = Figure(figsize=(side + 1.4, side))
    axes = figure.subplots()
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    figure.colorbar(
        image, format=PercentFormatter(1), label="Share of the true category", shrink=0.8
    )
    if n <= MOST_NAMED:
        names = [shortened(name) for name in result.categories]
        axes.set_xticks(range(n), names, rotation=35, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(n), names)
    if n <= MOST_COUNTED:
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.55 else "black"
            axes.text(column, row, str(count), ha="center", va="center", color=colour)
    axes.set(xlabel="Smoothed label", ylabel="True category")
    return figure


def _sources(sources: dict[str, float]) -> Figure:
    names = sorted(sources, key=sources.__getitem__)
    figure = Figure(figsize=(7.5, 0.5 + 0.26 * len(names)))
    axes = figure.subplots()
    bars = axes.barh(names, [sources[name] for name in names], color=BLUE)
    axes.bar_label(bars, fmt="{:.1%}", padding=3)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set(xlim=(0, 1), xlabel="Steps labelled rightly")
    return figure


def _progress(result: Evaluation) -> Figure:
    figure = Figure(figsize=(9.6, 3.2))
    within, across = figure.subplots(1, 2, sharey=True)
    for stage, colour, marker in zip(STAGES, PALETTE, "v^os", strict=False):
        shares = result.by_progress(stage, PROGRESS_BINS)
        middles = {start + 0.5 / PROGRESS_BINS: share for start, share in shares.items()}
        _line(within, middles, color=colour, marker=marker, label=stage)
        _line(across, result.by_episode(stage), color=colour, marker=marker)
    within.set(
        xlim=(0, 1), ylim=(0, 1.03), xlabel="Progress through the episode", ylabel="Accuracy"
    )
    within.xaxis.set_major_formatter(PercentFormatter(1))
    within.yaxis.set_major_formatter(PercentFormatter(1))
    across.set_xlabel("A person's episodes, in order")
    across.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.legend(loc="outside upper center", ncols=len(STAGES), frameon=False)
    return figure


def _line(axes: Axes, points: dict[float, float] | dict[int, float], **style: str) -> None:
    (line,) = axes.plot(list(points), list(points.values()), markersize=4, linewidth=1.3)
    line.set(**style)
    axes.grid(axis="y", alpha=0.3)
