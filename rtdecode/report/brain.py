"""Region weights, drawn on the model's template."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from rtdecode.arrays import Floats
from rtdecode.monitor.orientation import upright
from rtdecode.preprocess import Space
from rtdecode.report.page import shortened

MOST_CATEGORIES, MOST_SLICES = 24, 8
_WIDTH = 9.6  # inches


def weights_figure(space: Space, weights: Floats, categories: list[str]) -> Figure:
    """A strip of axial slices for each category, or the one slice that thin data has."""
    weights = weights[:MOST_CATEGORIES]
    template, sizes = upright(space.template, space.affine)
    inside = upright(space.labels, space.affine)[0] > 0
    axis = 2 if space.realigned else 2 - int(np.argmin(template.shape[::-1]))
    used = np.flatnonzero(np.moveaxis(inside, axis, 0).any(axis=(1, 2)))
    chosen = np.unique(used[((np.arange(MOST_SLICES) + 0.5) / MOST_SLICES * len(used)).astype(int)])

    def strip(image: np.ndarray) -> np.ndarray:
        planes = np.hstack([np.rot90(plane) for plane in np.moveaxis(image, axis, 0)[chosen]])
        return planes.reshape(1, -1) if 1 in planes.shape else planes

    outside, (across, down) = ~strip(inside), np.delete(sizes, axis)
    rows, columns = outside.shape
    tallness = float(np.clip(rows * down / (columns * across), 0.08, 2.0))
    n_columns = min(len(weights), 6, max(1, round(5 * tallness)))
    n_rows = math.ceil(len(weights) / n_columns)
    figure = Figure(figsize=(_WIDTH, n_rows * ((_WIDTH - 1) / n_columns * tallness + 0.3)))
    grid = figure.subplots(n_rows, n_columns, squeeze=False)
    for axes in grid.flat:
        axes.set_axis_off()
    for axes, name, row in zip(grid.flat, categories, weights, strict=False):
        row = row / (np.percentile(abs(row), 99) or 1.0)
        painted = np.ma.array(strip(upright(space.paint(row), space.affine)[0]), mask=outside)
        image = _overlay(axes, strip(template) if space.realigned else None, painted)
        axes.set_box_aspect(tallness)
        axes.set_title(shortened(name))
    bar = figure.colorbar(image, ax=grid, shrink=min(1.0, 2.5 / figure.get_figheight()), pad=0.02)
    bar.set_ticks([-1, 0, 1], labels=["against", "0", "for"])
    return figure


def _overlay(axes: Axes, anatomy: np.ndarray | None, weights: np.ma.MaskedArray) -> AxesImage:
    opacity = None
    if anatomy is not None:  # weak weights let it show through
        axes.imshow(anatomy, cmap="gray", aspect="auto")
        opacity = np.clip(1.6 * abs(weights.filled(0)) - 0.2, 0, 1)
    return axes.imshow(
        weights,
        cmap="RdBu_r",
        vmin=-1,
        vmax=1,
        alpha=opacity,
        aspect="auto",
        interpolation="nearest",
    )
